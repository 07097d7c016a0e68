operator: {name: m3db-operator}
image: {repository: quay.io/m3db/m3db-operator, tag: v0.14.0}
environment: production
