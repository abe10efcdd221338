apiVersion: v1
kind: Secret
metadata:
  name: db-url
  namespace: default
type: Opaque
stringData:
  jdbc: jdbc:postgresql://db.example.com:5432/shop?user=app&password=p%40ss%2Fw%3Ard%3F%23%26%2B%20100%25
  url: postgres://app:p%40ss%2Fw%3Ard%3F%23%26%2B%20100%25@db.example.com:5432/shop
