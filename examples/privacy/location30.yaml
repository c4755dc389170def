# Which defence should a perceptron on Location30 ship with?
name: defences
studies: [privacy]
privacy:
  data: location30
  members: 2000
  defences:
    - none
    - memguard
    - label_only
    - weight_decay: 0.01
    - early_stopping
    - dp_sgd: { epsilon: 8 }
    - dp_sgd: { epsilon: 2 }
