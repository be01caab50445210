"""From files to feature vectors: an `Extractor` for each file type, and one pipeline that runs any of them."""
