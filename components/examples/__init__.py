"""Training examples, as TFRecords of tf.train.Example."""
