# The field's standard experiment, sized for a CPU. docs/transfer.md says where the images are.
name: transfer
studies: [transfer]

transfer:
  data: nips2017/images
  labels: { file: nips2017/images.csv, image: ImageId, label: TrueLabel, target: TargetClass, first: 1 }
  images: 200
  epsilon: 8/255
  surrogates: [timm/resnet18.a1_in1k]
  victims:
    - timm/resnet50.a1_in1k
    - timm/densenet121.ra_in1k
    - timm/convnext_atto.d2_in1k
    - timm/deit_tiny_patch16_224.fb_in1k
    - timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k
  further_models: [timm/mobilenetv3_small_100.lamb_in1k, timm/mobilenetv2_100.ra_in1k]
  budgets: []
  attacks:
    - mifgsm
    - dim
    - { method: bsr, budgets: [0.1] }
    - { method: relay, budgets: [0.1] }
  universal: { images: 200 }
