namespace: web
resources: [../base]
configMapGenerator:
  - {name: settings, behavior: merge, literals: [LOG_LEVEL=warn]}
