"""FeatureTransformer: keyed transforms under which a data set can be shared and still be learnt from."""
