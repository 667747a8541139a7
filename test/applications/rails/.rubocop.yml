AllCops:
  NewCops: disable
  SuggestExtensions: false
