# A narrow ResNet on a part of CIFAR-10, trained long enough to leak.
name: images
studies: [privacy]
privacy:
  data: cifar10
  members: 2000
  model: { builder: resnet18, options: { width: 16, blocks: [1, 1, 1, 1] } }
  training: { epochs: 50 }
  references: 8
  defences: [none, label_only]
