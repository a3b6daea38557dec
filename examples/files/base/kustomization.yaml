configMapGenerator:
  - {name: settings, literals: [LOG_LEVEL=debug]}
