"""The check of an answer's citations: did each statement come from the passages that it cites?"""
