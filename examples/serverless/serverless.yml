# A protected function behind an HTTP API, and its finisher, for Serverless Framework.
# Copy this file to the root of your project. It expects build/sales.mjs and build/finisher.mjs, bundled with the
# esbuild command in the docs on deploying, and it uses the namespace "payments".
# If you have no jobs, leave out everything that has "finisher" in its name.
service: payments

provider:
  name: aws
  runtime: nodejs24.x
  memorySize: 512
  iam:
    role: # the functions share one role, so both get both policies
      managedPolicies: [!Ref IdempotencyAccess, !Ref FinisherAccess]
  environment:
    IDEMPOTENCY_TABLE: !Ref IdempotencyTable
    IDEMPOTENCY_BUCKET: !Ref IdempotencyBucket
    IDEMPOTENCY_NAMESPACE: payments
    IDEMPOTENCY_METRICS_NAMESPACE: IdempotencyLayer # the alarms need these metrics
  httpApi:
    cors:
      allowedOrigins: ["https://app.example.com"]
      # A browser sends the X-Amz headers when it signs a request for IAM authorization.
      allowedHeaders:
        [Authorization, Content-Type, Idempotency-Key, X-Amz-Date, X-Amz-Security-Token, X-Amz-Content-Sha256]
      exposedResponseHeaders: [Idempotent-Replayed, Retry-After]

package:
  individually: true

layers:
  idempotency:
    path: node_modules/idempotency-layer/dist/layer

functions:
  sales:
    handler: build/sales.handler
    timeout: 10
    environment:
      IDEMPOTENCY_MODE: "enforce" # or "observe" for a dry run, or "off". Without quotes, YAML 1.1 reads off as false.
      IDEMPOTENCY_FINISHER: !Ref FinisherLambdaFunction # start() invokes it, so that a job begins at once
    package: { patterns: ["!**", build/sales.mjs] }
    layers: [!Ref IdempotencyLambdaLayer]
    events:
      - httpApi:
          method: POST
          path: /sales
          authorizer: { type: aws_iam } # or your own authorizer

  finisher:
    handler: build/finisher.handler
    timeout: 60
    # Under capped concurrency, old wake-ups would hold up the passes. A job whose event is dropped stays due.
    maximumEventAge: 120
    maximumRetryAttempts: 0
    package: { patterns: ["!**", build/finisher.mjs] }
    layers: [!Ref IdempotencyLambdaLayer]
    events:
      - schedule: rate(1 minute)

resources:
  Resources:
    IdempotencyTable:
      Type: AWS::DynamoDB::Table
      DeletionPolicy: Retain
      UpdateReplacePolicy: Retain
      Properties:
        BillingMode: PAY_PER_REQUEST
        AttributeDefinitions:
          - { AttributeName: id, AttributeType: S }
          - { AttributeName: idemQueue, AttributeType: S }
          - { AttributeName: idemDueMs, AttributeType: "N" } # without quotes, YAML 1.1 reads N as false
        KeySchema:
          - { AttributeName: id, KeyType: HASH }
        GlobalSecondaryIndexes:
          - IndexName: idemDue
            KeySchema:
              - { AttributeName: idemQueue, KeyType: HASH }
              - { AttributeName: idemDueMs, KeyType: RANGE }
            Projection: { ProjectionType: KEYS_ONLY }
        TimeToLiveSpecification: { AttributeName: expiration, Enabled: true }

    IdempotencyBucket: # S3 blocks public access to a new bucket by default
      Type: AWS::S3::Bucket
      DeletionPolicy: Retain
      UpdateReplacePolicy: Retain
      Properties:
        LifecycleConfiguration:
          Rules:
            - { Status: Enabled, ExpirationInDays: 31 } # the longest ttlSeconds, and a day

    IdempotencyBucketPolicy:
      Type: AWS::S3::BucketPolicy
      Properties:
        Bucket: !Ref IdempotencyBucket
        PolicyDocument:
          Version: "2012-10-17"
          Statement:
            - Effect: Deny
              Principal: { AWS: "*" }
              Action: s3:*
              Resource:
                - !GetAtt IdempotencyBucket.Arn
                - !Sub ${IdempotencyBucket.Arn}/*
              Condition: { Bool: { "aws:SecureTransport": "false" } }

    IdempotencyAccess:
      Type: AWS::IAM::ManagedPolicy
      Properties:
        PolicyDocument:
          Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: ["dynamodb:DeleteItem", "dynamodb:GetItem", "dynamodb:PutItem"]
              Resource: !GetAtt IdempotencyTable.Arn
              Condition: { "ForAllValues:StringLike": { "dynamodb:LeadingKeys": [payments/*] } }
            - Effect: Allow
              Action: ["s3:GetObject", "s3:PutObject"]
              Resource: !Sub ${IdempotencyBucket.Arn}/payments/*
            - Effect: Allow
              Action: s3:ListBucket
              Resource: !GetAtt IdempotencyBucket.Arn
              Condition: { StringLike: { "s3:prefix": [payments/*] } }

    FinisherAccess:
      Type: AWS::IAM::ManagedPolicy
      Properties:
        PolicyDocument:
          Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: dynamodb:Query
              Resource: !Sub ${IdempotencyTable.Arn}/index/idemDue
              Condition: { "ForAllValues:StringLike": { "dynamodb:LeadingKeys": [payments/*] } }

    # The finisher depends on the shared role, so listing this policy in the role would be a circular dependency.
    WakeFinisher:
      Type: AWS::IAM::Policy
      Properties:
        PolicyName: WakeFinisher
        Roles: [!Ref IamRoleLambdaExecution]
        PolicyDocument:
          Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: !GetAtt FinisherLambdaFunction.Arn

    AlarmTopic: # subscribe to this topic, or no one hears the alarms
      Type: AWS::SNS::Topic

    StoreUnavailableAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties:
        AlarmDescription: Requests with an idempotency key are being refused, because the store is failing.
        AlarmActions: [!Ref AlarmTopic]
        Namespace: IdempotencyLayer
        MetricName: StoreUnavailable
        Dimensions: [{ Name: Namespace, Value: payments }]
        Statistic: Sum
        Period: 60
        ComparisonOperator: GreaterThanOrEqualToThreshold
        Threshold: 1
        DatapointsToAlarm: 3
        EvaluationPeriods: 5
        TreatMissingData: notBreaching

    StoreFailuresAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties:
        AlarmDescription: Calls to the table or the bucket keep failing, as they do when uploads are denied.
        AlarmActions: [!Ref AlarmTopic]
        Namespace: IdempotencyLayer
        MetricName: StoreFailures
        Dimensions: [{ Name: Namespace, Value: payments }]
        Statistic: Sum
        Period: 60
        ComparisonOperator: GreaterThanOrEqualToThreshold
        Threshold: 1
        DatapointsToAlarm: 3
        EvaluationPeriods: 60
        TreatMissingData: notBreaching

    CompletionFailedAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties:
        AlarmDescription: A response was not stored, so a retry may run its request again.
        AlarmActions: [!Ref AlarmTopic]
        Namespace: IdempotencyLayer
        MetricName: CompletionFailed
        Dimensions: [{ Name: Namespace, Value: payments }]
        Statistic: Sum
        Period: 60
        ComparisonOperator: GreaterThanOrEqualToThreshold
        Threshold: 1
        DatapointsToAlarm: 1
        EvaluationPeriods: 5
        TreatMissingData: notBreaching

    FinisherAlarm:
      Type: AWS::CloudWatch::Alarm
      Properties:
        AlarmDescription: A job is stuck or over an hour overdue, or the finisher has not reported.
        AlarmActions: [!Ref AlarmTopic]
        Metrics:
          - { Id: worst, Expression: "MAX([stuck, overdue / 3600])", ReturnData: true }
          - Id: stuck
            ReturnData: false
            MetricStat:
              Metric:
                Namespace: IdempotencyLayer
                MetricName: JobsStuck
                Dimensions: [{ Name: Namespace, Value: payments }]
              Stat: Maximum
              Period: 300
          - Id: overdue
            ReturnData: false
            MetricStat:
              Metric:
                Namespace: IdempotencyLayer
                MetricName: JobsOverdueSeconds
                Dimensions: [{ Name: Namespace, Value: payments }]
              Stat: Maximum
              Period: 300
        ComparisonOperator: GreaterThanOrEqualToThreshold
        Threshold: 1
        DatapointsToAlarm: 3
        EvaluationPeriods: 3
        TreatMissingData: breaching
        WarmUpConfiguration: { WarmUpPeriodDurationInMinutes: 30 } # waits for a new finisher's first reports

  Outputs: # the framework adds HttpApiUrl
    AlarmTopicArn:
      Value: !Ref AlarmTopic
