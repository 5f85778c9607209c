configMapGenerator:
  - {name: built, literals: [a=b]}
