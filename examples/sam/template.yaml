# A protected function behind an HTTP API, and its finisher, for AWS SAM.
# Copy this file to the root of your project. It expects build/sales.mjs and build/finisher.mjs, bundled with the
# esbuild command in the docs on deploying, and it uses the namespace "payments".
# If you have no jobs, leave out everything that has "finisher" in its name.
AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31

Globals:
  Function:
    CodeUri: build
    Runtime: nodejs24.x
    MemorySize: 512
    Layers: [!Ref IdempotencyLayer]
    Environment:
      Variables:
        IDEMPOTENCY_TABLE: !Ref IdempotencyTable
        IDEMPOTENCY_BUCKET: !Ref IdempotencyBucket
        IDEMPOTENCY_NAMESPACE: payments
        IDEMPOTENCY_METRICS_NAMESPACE: IdempotencyLayer # the alarms need these metrics
  HttpApi:
    Auth: { EnableIamAuthorizer: true } # or your own authorizer
    CorsConfiguration:
      AllowOrigins: ["https://app.example.com"]
      AllowMethods: [POST]
      # A browser sends the X-Amz headers when it signs a request for IAM authorization.
      AllowHeaders:
        [Authorization, Content-Type, Idempotency-Key, X-Amz-Date, X-Amz-Security-Token, X-Amz-Content-Sha256]
      ExposeHeaders: [Idempotent-Replayed, Retry-After]
  Api: # for events of the type Api, which make a REST API
    Cors:
      AllowOrigin: "'https://app.example.com'"
      AllowHeaders: "'Authorization,Content-Type,Idempotency-Key,X-Amz-Date,X-Amz-Security-Token,X-Amz-Content-Sha256'"
    GatewayResponses: # so that a browser can read the gateway's own errors, such as an authorizer's 401
      DEFAULT_4XX:
        ResponseParameters:
          Headers: { Access-Control-Allow-Origin: "'https://app.example.com'" }
      DEFAULT_5XX:
        ResponseParameters:
          Headers: { Access-Control-Allow-Origin: "'https://app.example.com'" }

Resources:
  Sales:
    Type: AWS::Serverless::Function
    Properties:
      Handler: sales.handler
      Timeout: 10
      Environment:
        Variables:
          IDEMPOTENCY_MODE: "enforce" # or "observe" for a dry run, or "off". Without quotes, YAML 1.1 reads off as false.
          IDEMPOTENCY_FINISHER: !Ref Finisher # start() invokes it, so that a job begins at once
      Policies: [!Ref IdempotencyAccess, !Ref WakeFinisher]
      Events:
        Create:
          Type: HttpApi
          Properties: { Method: POST, Path: /sales, Auth: { Authorizer: AWS_IAM } }

  Finisher:
    Type: AWS::Serverless::Function
    Properties:
      Handler: finisher.handler
      Timeout: 60
      # Under capped concurrency, old wake-ups would hold up the passes. A job whose event is dropped stays due.
      EventInvokeConfig: { MaximumEventAgeInSeconds: 120, MaximumRetryAttempts: 0 }
      Policies: [!Ref IdempotencyAccess, !Ref FinisherAccess]
      Events:
        EveryMinute:
          Type: Schedule
          Properties: { Schedule: rate(1 minute) }

  IdempotencyLayer:
    Type: AWS::Serverless::LayerVersion
    Properties:
      ContentUri: node_modules/idempotency-layer/dist/layer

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

  WakeFinisher:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !GetAtt Finisher.Arn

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

Outputs:
  ApiUrl:
    Value: !Sub https://${ServerlessHttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  AlarmTopicArn:
    Value: !Ref AlarmTopic
