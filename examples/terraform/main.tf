# A protected function behind an HTTP API, and its finisher, for Terraform.
# Copy this file to the root of your project. It expects build/sales.mjs and build/finisher.mjs, bundled with the
# esbuild command in the docs on deploying, and it uses the namespace "payments".
# If you have no jobs, leave out everything that has "finisher" in its name.

terraform {
  required_providers {
    aws     = { source = "hashicorp/aws", version = "~> 6.64" }
    archive = { source = "hashicorp/archive", version = "~> 2.7" }
  }
}

locals {
  functions = {
    sales = {
      timeout = 10
      environment = {
        IDEMPOTENCY_MODE     = "enforce"           # or "observe" for a dry run, or "off"
        IDEMPOTENCY_FINISHER = "payments-finisher" # start() invokes it, so that a job begins at once
      }
    }
    finisher = { timeout = 60, environment = {} }
  }
  environment = {
    IDEMPOTENCY_TABLE             = aws_dynamodb_table.idempotency.name
    IDEMPOTENCY_BUCKET            = aws_s3_bucket.idempotency.id
    IDEMPOTENCY_NAMESPACE         = "payments"
    IDEMPOTENCY_METRICS_NAMESPACE = "IdempotencyLayer" # the alarms need these metrics
  }
}

# The table and the bucket

resource "aws_dynamodb_table" "idempotency" {
  name         = "idempotency"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"

  attribute {
    name = "id"
    type = "S"
  }
  attribute {
    name = "idemQueue"
    type = "S"
  }
  attribute {
    name = "idemDueMs"
    type = "N"
  }
  global_secondary_index {
    name            = "idemDue"
    projection_type = "KEYS_ONLY"

    key_schema {
      attribute_name = "idemQueue"
      key_type       = "HASH"
    }
    key_schema {
      attribute_name = "idemDueMs"
      key_type       = "RANGE"
    }
  }
  ttl {
    attribute_name = "expiration"
    enabled        = true
  }
}

resource "aws_s3_bucket" "idempotency" { # S3 blocks public access to a new bucket by default
  bucket_prefix = "idempotency-"
}

resource "aws_s3_bucket_lifecycle_configuration" "idempotency" {
  bucket = aws_s3_bucket.idempotency.id

  rule {
    id     = "expire"
    status = "Enabled"
    filter {}
    expiration {
      days = 31 # the longest ttlSeconds, and a day
    }
  }
}

data "aws_iam_policy_document" "tls_only" {
  statement {
    effect    = "Deny"
    actions   = ["s3:*"]
    resources = [aws_s3_bucket.idempotency.arn, "${aws_s3_bucket.idempotency.arn}/*"]
    principals {
      type        = "AWS"
      identifiers = ["*"]
    }
    condition {
      test     = "Bool"
      variable = "aws:SecureTransport"
      values   = ["false"]
    }
  }
}

resource "aws_s3_bucket_policy" "idempotency" {
  bucket = aws_s3_bucket.idempotency.id
  policy = data.aws_iam_policy_document.tls_only.json
}

# Permissions

data "aws_iam_policy_document" "idempotency" {
  statement {
    actions   = ["dynamodb:DeleteItem", "dynamodb:GetItem", "dynamodb:PutItem"]
    resources = [aws_dynamodb_table.idempotency.arn]
    condition {
      test     = "ForAllValues:StringLike"
      variable = "dynamodb:LeadingKeys"
      values   = ["payments/*"]
    }
  }
  statement {
    actions   = ["s3:GetObject", "s3:PutObject"]
    resources = ["${aws_s3_bucket.idempotency.arn}/payments/*"]
  }
  statement {
    actions   = ["s3:ListBucket"]
    resources = [aws_s3_bucket.idempotency.arn]
    condition {
      test     = "StringLike"
      variable = "s3:prefix"
      values   = ["payments/*"]
    }
  }
}

data "aws_iam_policy_document" "finisher" {
  statement {
    actions   = ["dynamodb:Query"]
    resources = ["${aws_dynamodb_table.idempotency.arn}/index/idemDue"]
    condition {
      test     = "ForAllValues:StringLike"
      variable = "dynamodb:LeadingKeys"
      values   = ["payments/*"]
    }
  }
}

data "aws_iam_policy_document" "wake_finisher" {
  statement {
    actions   = ["lambda:InvokeFunction"]
    resources = [aws_lambda_function.function["finisher"].arn]
  }
}

data "aws_iam_policy_document" "lambda_assumes" {
  statement {
    actions = ["sts:AssumeRole"]
    principals {
      type        = "Service"
      identifiers = ["lambda.amazonaws.com"]
    }
  }
}

resource "aws_iam_role" "function" {
  for_each           = local.functions
  name_prefix        = "payments-${each.key}-"
  assume_role_policy = data.aws_iam_policy_document.lambda_assumes.json
}

data "aws_partition" "current" {}

resource "aws_iam_role_policy_attachment" "logs" {
  for_each   = local.functions
  role       = aws_iam_role.function[each.key].name
  policy_arn = "arn:${data.aws_partition.current.partition}:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"
}

resource "aws_iam_role_policy" "idempotency" {
  for_each = local.functions
  role     = aws_iam_role.function[each.key].name
  policy   = data.aws_iam_policy_document.idempotency.json
}

resource "aws_iam_role_policy" "finisher" {
  role   = aws_iam_role.function["finisher"].name
  policy = data.aws_iam_policy_document.finisher.json
}

resource "aws_iam_role_policy" "wake_finisher" {
  role   = aws_iam_role.function["sales"].name
  policy = data.aws_iam_policy_document.wake_finisher.json
}

# The layer and the functions

data "archive_file" "layer" {
  type        = "zip"
  source_dir  = "${path.module}/node_modules/idempotency-layer/dist/layer"
  output_path = "${path.module}/.terraform/idempotency-layer.zip"
}

resource "aws_lambda_layer_version" "idempotency" {
  layer_name       = "idempotency-layer"
  filename         = data.archive_file.layer.output_path
  source_code_hash = data.archive_file.layer.output_base64sha256
  skip_destroy     = true # keeps old versions
}

data "archive_file" "code" {
  type        = "zip"
  source_dir  = "${path.module}/build"
  output_path = "${path.module}/.terraform/build.zip"
}

resource "aws_lambda_function" "function" {
  for_each         = local.functions
  function_name    = "payments-${each.key}"
  handler          = "${each.key}.handler"
  runtime          = "nodejs24.x"
  memory_size      = 512
  timeout          = each.value.timeout
  role             = aws_iam_role.function[each.key].arn
  layers           = [aws_lambda_layer_version.idempotency.arn]
  filename         = data.archive_file.code.output_path
  source_code_hash = data.archive_file.code.output_base64sha256

  environment {
    variables = merge(local.environment, each.value.environment)
  }
}

# The finisher's schedule

resource "aws_cloudwatch_event_rule" "finisher" {
  name_prefix         = "payments-finisher-"
  schedule_expression = "rate(1 minute)"
}

resource "aws_cloudwatch_event_target" "finisher" {
  rule = aws_cloudwatch_event_rule.finisher.name
  arn  = aws_lambda_function.function["finisher"].arn
}

# Under capped concurrency, old wake-ups would hold up the passes. A job whose event is dropped stays due.
resource "aws_lambda_function_event_invoke_config" "finisher" {
  function_name                = aws_lambda_function.function["finisher"].function_name
  maximum_event_age_in_seconds = 120
  maximum_retry_attempts       = 0
}

resource "aws_lambda_permission" "finisher" {
  action        = "lambda:InvokeFunction"
  function_name = aws_lambda_function.function["finisher"].function_name
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.finisher.arn
}

# The API

resource "aws_apigatewayv2_api" "sales" {
  name          = "sales"
  protocol_type = "HTTP"

  cors_configuration {
    allow_origins  = ["https://app.example.com"]
    allow_methods  = ["POST"]
    expose_headers = ["Idempotent-Replayed", "Retry-After"]

    # A browser sends the X-Amz headers when it signs a request for IAM authorization.
    allow_headers = [
      "Authorization", "Content-Type", "Idempotency-Key",
      "X-Amz-Date", "X-Amz-Security-Token", "X-Amz-Content-Sha256",
    ]
  }
}

resource "aws_apigatewayv2_integration" "sales" {
  api_id                 = aws_apigatewayv2_api.sales.id
  integration_type       = "AWS_PROXY"
  integration_uri        = aws_lambda_function.function["sales"].invoke_arn
  payload_format_version = "2.0"
}

resource "aws_apigatewayv2_route" "sales" {
  api_id             = aws_apigatewayv2_api.sales.id
  route_key          = "POST /sales"
  target             = "integrations/${aws_apigatewayv2_integration.sales.id}"
  authorization_type = "AWS_IAM" # or your own authorizer
}

resource "aws_apigatewayv2_stage" "sales" {
  api_id      = aws_apigatewayv2_api.sales.id
  name        = "$default"
  auto_deploy = true
}

resource "aws_lambda_permission" "sales" {
  action        = "lambda:InvokeFunction"
  function_name = aws_lambda_function.function["sales"].function_name
  principal     = "apigateway.amazonaws.com"
  source_arn    = "${aws_apigatewayv2_api.sales.execution_arn}/*"
}

output "api_url" {
  value = aws_apigatewayv2_api.sales.api_endpoint
}

# The alarms

resource "aws_sns_topic" "alarms" { # subscribe to this topic, or no one hears the alarms
  name_prefix = "payments-alarms-"
}

output "alarm_topic_arn" {
  value = aws_sns_topic.alarms.arn
}

resource "aws_cloudwatch_metric_alarm" "requests" {
  for_each = {
    StoreUnavailable = {
      bad_minutes = 3
      out_of      = 5
      description = "Requests with an idempotency key are being refused, because the store is failing."
    }
    StoreFailures = {
      bad_minutes = 3
      out_of      = 60
      description = "Calls to the table or the bucket keep failing, as they do when uploads are denied."
    }
    CompletionFailed = {
      bad_minutes = 1
      out_of      = 5
      description = "A response was not stored, so a retry may run its request again."
    }
  }

  alarm_name          = "payments-${each.key}"
  alarm_description   = each.value.description
  alarm_actions       = [aws_sns_topic.alarms.arn]
  namespace           = "IdempotencyLayer"
  metric_name         = each.key
  dimensions          = { Namespace = "payments" }
  statistic           = "Sum"
  period              = 60
  comparison_operator = "GreaterThanOrEqualToThreshold"
  threshold           = 1
  datapoints_to_alarm = each.value.bad_minutes
  evaluation_periods  = each.value.out_of
  treat_missing_data  = "notBreaching"
}

resource "aws_cloudwatch_metric_alarm" "finisher" {
  alarm_name          = "payments-JobsStuck"
  alarm_description   = "A job is stuck or over an hour overdue, or the finisher has not reported."
  alarm_actions       = [aws_sns_topic.alarms.arn]
  comparison_operator = "GreaterThanOrEqualToThreshold"
  threshold           = 1
  datapoints_to_alarm = 3
  evaluation_periods  = 3
  treat_missing_data  = "breaching"

  warm_up_configuration {
    warm_up_period_duration_in_minutes = 30 # waits for a new finisher's first reports
  }
  metric_query {
    id          = "worst"
    expression  = "MAX([stuck, overdue / 3600])"
    return_data = true
  }
  metric_query {
    id = "stuck"

    metric {
      namespace   = "IdempotencyLayer"
      metric_name = "JobsStuck"
      dimensions  = { Namespace = "payments" }
      stat        = "Maximum"
      period      = 300
    }
  }
  metric_query {
    id = "overdue"

    metric {
      namespace   = "IdempotencyLayer"
      metric_name = "JobsOverdueSeconds"
      dimensions  = { Namespace = "payments" }
      stat        = "Maximum"
      period      = 300
    }
  }
}
