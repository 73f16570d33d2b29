"""Scores as printed in the two papers. None of them was measured by this package. Internal."""

PAPERS = {
    "Fake Sentence Detection as a Training Task for Sentence Encoding, Tables 2 and 3": (
        ("WordDrop", "WordShuffle", "Skip-thought (full)"),
        {
            ("MR", "accuracy"): (78.8, 79.8, 76.5),
            ("CR", "accuracy"): (82.2, 82.4, 80.1),
            ("SUBJ", "accuracy"): (92.7, 92.6, 93.6),
            ("MPQA", "accuracy"): (89.8, 89.8, 87.1),
            ("TREC", "accuracy"): (86.6, 88.4, 92.2),
            ("SST2", "accuracy"): (82.9, 82.4, 82.0),
            ("SICKEntailment", "accuracy"): (83.2, 82.3, 82.3),
            ("ImageCaptionRetrieval", "caption_r5"): (73.8, 74.2, 72.2),
            ("ImageCaptionRetrieval", "image_r5"): (67.3, 67.3, 66.2),
            ("Length", "accuracy"): (86.7, 84.9, 85.4),
            ("WordContent", "accuracy"): (90.1, 91.2, 79.6),
            ("Depth", "accuracy"): (48.0, 48.8, 41.1),
            ("TopConstituents", "accuracy"): (81.9, 82.3, 82.5),
            ("BigramShift", "accuracy"): (73.2, 79.9, 69.6),
            ("Tense", "accuracy"): (87.7, 88.2, 90.4),
            ("SubjNumber", "accuracy"): (87.3, 86.7, 85.6),
            ("ObjNumber", "accuracy"): (82.7, 83.3, 83.6),
            ("OddManOut", "accuracy"): (59.2, 59.8, 53.9),
            ("CoordinationInversion", "accuracy"): (70.6, 70.7, 69.1),
        },
    ),
    "Rethinking Skip-thought: A Neighborhood based Approach, Table 1": (
        ("combine-skip", "combine-N", "combine-N-next"),
        {
            ("MR", "accuracy"): (74.0, 73.6, 75.8),
            ("CR", "accuracy"): (80.4, 80.2, 81.8),
            ("SUBJ", "accuracy"): (91.5, 91.4, 91.9),
            ("MPQA", "accuracy"): (86.1, 85.7, 86.8),
            ("TREC", "accuracy"): (87.8, 89.0, 88.6),
            ("MRPC", "accuracy"): (73.7, 73.5, 75.0),
            ("MRPC", "f1"): (81.7, 82.1, 82.5),
            ("SICKRelatedness", "pearson"): (0.8312, 0.8381, 0.8396),
            ("SICKRelatedness", "spearman"): (0.7610, 0.7721, 0.7739),
            ("SICKRelatedness", "mse"): (0.3164, 0.3039, 0.3013),
        },
    ),
}


def published(task: str) -> dict[str, dict[str, float]]:
    """`{system: {metric: score}}`."""
    scores: dict[str, dict[str, float]] = {}
    for systems, rows in PAPERS.values():
        for (name, metric), values in rows.items():
            if name == task:
                for system, value in zip(systems, values, strict=True):
                    scores.setdefault(system, {})[metric] = value
    return scores
