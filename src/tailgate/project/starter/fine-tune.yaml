# yaml-language-server: $schema=tailgate.schema.json
# Check the paths. To test for recited text too, see `tailgate canary plant --help`.

membership:
  model:
    path: $model  # a saved model or an adapter
    # base: the model that the fine-tune started from; an adapter names its own
    # train: {learning_rate: 2e-4, num_train_epochs: 3}  # your TrainingArguments, for reference models
  members: $members  # the records that it was trained on
  non_members: $non_members  # records like them that it never saw
  fpr: 0.01

policy:
  rules:
    - {id: low-membership-risk, metric: membership_tpr, max: 0.1}
