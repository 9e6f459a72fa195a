"""The evaluator under predict, compare, calibrate, sweep, sensitivity, tune and the commands.

    runner = Runner(instance, signature).taking(data)     # a model, an entry point and any feedback
    dataset = runner.open(data, labels=labels)
    evaluation = Evaluation(as_metric("top1"))
    for outputs in evaluation.run(runner.run, read_batches(dataset, "title")):
        ...                                             # whatever else is wanted of each batch

`evaluation.score` is then the model's score, and `paired_accuracy` compares two evaluations. Only `Runner`
knows about instances, and only a `Metric` what labels and outputs mean.
"""
