"""`distill`: a student of a teacher, and what any student needs before it trains."""
