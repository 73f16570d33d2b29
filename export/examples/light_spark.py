"""Adds a light model's vectors, and a classifier's labels, to Parquet files with a `text` column.

Needs: the light install, pyspark, pandas and pyarrow, and the model's folder on every worker.
Usage: spark-submit --master 'local[2]' light_spark.py LIGHT_FOLDER INPUT OUTPUT
"""

import json
import sys
from pathlib import Path

from pyspark.ml.functions import predict_batch_udf
from pyspark.sql import SparkSession, functions, types

if len(sys.argv) != 4:
    sys.exit(__doc__)
folder, source, target = Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3]
classes = json.loads((folder / "config.json").read_text("utf-8"))["classes"]

columns = types.StructType().add("vector", types.ArrayType(types.FloatType()))
if classes:
    columns.add("predicted_label", types.StringType()).add("probability", types.FloatType())


def load_model():
    """Spark calls this once in each worker."""
    import numpy as np

    import fakesent_tf

    model = fakesent_tf.load(folder)
    labels = np.array([str(label) for label in classes])

    def predict(texts):
        results = {"vector": model.encode(texts)}
        if classes:
            probabilities = model.predict_proba(texts)
            results["predicted_label"] = labels[probabilities.argmax(axis=1)]
            results["probability"] = probabilities.max(axis=1)
        return results

    return predict


spark = SparkSession.builder.appName("fakesent").getOrCreate()
predict = predict_batch_udf(load_model, return_type=columns, batch_size=2_048)
texts = functions.coalesce("text", functions.lit(""))  # A missing text counts as an empty one.
rows = spark.read.parquet(source).withColumn("_results", predict(texts))
rows.select("*", "_results.*").drop("_results").write.parquet(target)
