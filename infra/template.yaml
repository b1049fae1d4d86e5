AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: ClusterNap puts the namespaces of non-production EKS clusters to sleep on a schedule.

# The tests read each function's environment, timeout and role from this file,
# so it uses the long form of the intrinsic functions.

Parameters:
  Architecture:
    Type: String
    Default: arm64
    AllowedValues: [arm64, x86_64]
  AssumableRoles:
    Type: CommaDelimitedList
    Default: arn:aws:iam::*:role/clusternap-access*
    Description: The roles in other accounts that the reconciler may assume.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Private subnets for the reconciler, to reach private cluster endpoints. Empty for none.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: The reconciler's security groups. Needed with SubnetIds.
  SlackClientId:
    Type: String
    Default: ""
    Description: The Slack app's client ID. While it is empty, the dashboard refuses everyone.
  AlarmEmail:
    Type: String
    Default: ""
    Description: An address to subscribe to the alarm topic. Empty for none.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 180, 365]

Conditions:
  InVpc: {Fn::Not: [{Fn::Equals: [{Fn::Join: ["", {Ref: SubnetIds}]}, ""]}]}
  HasAlarmEmail: {Fn::Not: [{Fn::Equals: [{Ref: AlarmEmail}, ""]}]}

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [{Ref: Architecture}]
    Layers: [{Ref: Configuration}]
    Environment:
      Variables:
        CLUSTERNAP_INSTALLATION: {Ref: AWS::StackName}

Resources:
  Configuration:
    Type: AWS::Serverless::LayerVersion
    Properties:
      Description: clusternap.yaml and the calendars that it names
      ContentUri: ../build/config
      RetentionPolicy: Delete

  Ledger:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  WebhookSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Authenticates Argo CD and Flux
      GenerateSecretString: {PasswordLength: 48, ExcludePunctuation: true}

  WakeToken:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Lets CI jobs hold a namespace awake
      GenerateSecretString: {PasswordLength: 48, ExcludePunctuation: true}

  SessionKey:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Signs the dashboard's cookies
      GenerateSecretString: {PasswordLength: 48, ExcludePunctuation: true}

  SlackSigningSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: From the Slack app; empty until you set it

  SlackBotToken:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: From the Slack app; empty until you set it

  SlackClientSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: From the Slack app; empty until you set it

  Scheduler:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: {Fn::Sub: "${AWS::StackName}-scheduler"}
      CodeUri: ../target/lambda/clusternap-scheduler/bootstrap.zip
      MemorySize: 128
      Timeout: 30
      Role: {Fn::GetAtt: [SchedulerRole, Arn]}
      LoggingConfig: {LogGroup: {Ref: SchedulerLogs}}
      Environment:
        Variables:
          CLUSTERNAP_RECONCILER_FUNCTION: {Fn::Sub: "${AWS::StackName}-reconciler"}
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 60
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: {Fn::GetAtt: [DroppedInvocations, Arn]}}
      Events:
        Tick:
          Type: ScheduleV2
          Properties:
            ScheduleExpression: cron(* * * * ? *)
            FlexibleTimeWindow: {Mode: "OFF"}
            RetryPolicy: {MaximumRetryAttempts: 1, MaximumEventAgeInSeconds: 60}

  SchedulerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: {Fn::Sub: "/aws/lambda/${AWS::StackName}-scheduler"}
      RetentionInDays: {Ref: LogRetentionDays}

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: scheduler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: {Fn::GetAtt: [SchedulerLogs, Arn]}
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: {Fn::Sub: "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-reconciler"}
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: {Fn::GetAtt: [DroppedInvocations, Arn]}

  Reconciler:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: {Fn::Sub: "${AWS::StackName}-reconciler"}
      CodeUri: ../target/lambda/clusternap-reconciler/bootstrap.zip
      MemorySize: 256
      Timeout: 120
      Role: {Fn::GetAtt: [ReconcilerRole, Arn]}
      LoggingConfig: {LogGroup: {Ref: ReconcilerLogs}}
      Environment:
        Variables:
          CLUSTERNAP_TABLE: {Ref: Ledger}
          CLUSTERNAP_RECONCILER_FUNCTION: {Fn::Sub: "${AWS::StackName}-reconciler"}
          CLUSTERNAP_SLACK_FUNCTION: {Fn::Sub: "${AWS::StackName}-slack"}
      EventInvokeConfig:
        MaximumRetryAttempts: 1
        MaximumEventAgeInSeconds: 300
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: {Fn::GetAtt: [DroppedInvocations, Arn]}}
      VpcConfig:
        Fn::If:
          - InVpc
          - {SubnetIds: {Ref: SubnetIds}, SecurityGroupIds: {Ref: SecurityGroupIds}}
          - {Ref: AWS::NoValue}

  ReconcilerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: {Fn::Sub: "/aws/lambda/${AWS::StackName}-reconciler"}
      RetentionInDays: {Ref: LogRetentionDays}

  ReconcilerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns:
        Fn::If:
          - InVpc
          - [{Fn::Sub: "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"}]
          - {Ref: AWS::NoValue}
      Policies:
        - PolicyName: reconciler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: {Fn::GetAtt: [ReconcilerLogs, Arn]}
              - Effect: Allow
                Action: eks:DescribeCluster
                Resource: {Fn::Sub: "arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*"}
              - Effect: Allow
                Action: eks:ListClusters
                Resource: "*"
              - Effect: Allow
                Action: sts:AssumeRole
                Resource: {Ref: AssumableRoles}
              - Effect: Allow
                Action: [dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: {Fn::GetAtt: [Ledger, Arn]}
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: {Fn::Sub: "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-slack"}
              # Each cluster found by tag gets an invocation of its own.
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: {Fn::Sub: "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-reconciler"}
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: {Fn::GetAtt: [DroppedInvocations, Arn]}

  Webhook:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: {Fn::Sub: "${AWS::StackName}-webhook"}
      CodeUri: ../target/lambda/clusternap-webhook/bootstrap.zip
      MemorySize: 128
      Timeout: 10
      Role: {Fn::GetAtt: [WebhookRole, Arn]}
      LoggingConfig: {LogGroup: {Ref: WebhookLogs}}
      Environment:
        Variables:
          CLUSTERNAP_TABLE: {Ref: Ledger}
          CLUSTERNAP_RECONCILER_FUNCTION: {Fn::Sub: "${AWS::StackName}-reconciler"}
          CLUSTERNAP_WEBHOOK_SECRET_ARN: {Ref: WebhookSecret}
          CLUSTERNAP_WAKE_TOKEN_ARN: {Ref: WakeToken}
      FunctionUrlConfig: {AuthType: NONE}

  WebhookLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: {Fn::Sub: "/aws/lambda/${AWS::StackName}-webhook"}
      RetentionInDays: {Ref: LogRetentionDays}

  WebhookRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: webhook
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: {Fn::GetAtt: [WebhookLogs, Arn]}
              - Effect: Allow
                Action: dynamodb:Query
                Resource: {Fn::GetAtt: [Ledger, Arn]}
                Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["status", "clusters", "requests/*"]}}
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: {Fn::GetAtt: [Ledger, Arn]}
                Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["claims", "requests/*"]}}
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: {Fn::Sub: "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-reconciler"}
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [{Ref: WebhookSecret}, {Ref: WakeToken}]

  Slack:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: {Fn::Sub: "${AWS::StackName}-slack"}
      CodeUri: ../target/lambda/clusternap-slack/bootstrap.zip
      MemorySize: 256
      Timeout: 60
      Role: {Fn::GetAtt: [SlackRole, Arn]}
      LoggingConfig: {LogGroup: {Ref: SlackLogs}}
      Environment:
        Variables:
          CLUSTERNAP_TABLE: {Ref: Ledger}
          CLUSTERNAP_RECONCILER_FUNCTION: {Fn::Sub: "${AWS::StackName}-reconciler"}
          CLUSTERNAP_SLACK_FUNCTION: {Fn::Sub: "${AWS::StackName}-slack"}
          CLUSTERNAP_SLACK_SIGNING_SECRET_ARN: {Ref: SlackSigningSecret}
          CLUSTERNAP_SLACK_BOT_TOKEN_ARN: {Ref: SlackBotToken}
      FunctionUrlConfig: {AuthType: NONE}
      EventInvokeConfig:
        MaximumRetryAttempts: 1
        MaximumEventAgeInSeconds: 300
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: {Fn::GetAtt: [DroppedInvocations, Arn]}}

  SlackLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: {Fn::Sub: "/aws/lambda/${AWS::StackName}-slack"}
      RetentionInDays: {Ref: LogRetentionDays}

  SlackRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: slack
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: {Fn::GetAtt: [SlackLogs, Arn]}
              - Effect: Allow
                Action: dynamodb:Query
                Resource: {Fn::GetAtt: [Ledger, Arn]}
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: {Fn::GetAtt: [Ledger, Arn]}
                Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["claims", "requests/*", "sent"]}}
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: {Fn::GetAtt: [Ledger, Arn]}
                Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["outbox"]}}
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: {Fn::Sub: "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-reconciler"}
              # A refused button is answered after its acknowledgement.
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: {Fn::Sub: "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-slack"}
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [{Ref: SlackSigningSecret}, {Ref: SlackBotToken}]
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: {Fn::GetAtt: [DroppedInvocations, Arn]}

  Dashboard:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: {Fn::Sub: "${AWS::StackName}-dashboard"}
      CodeUri: ../target/lambda/clusternap-dashboard/bootstrap.zip
      MemorySize: 512
      Timeout: 20
      Role: {Fn::GetAtt: [DashboardRole, Arn]}
      LoggingConfig: {LogGroup: {Ref: DashboardLogs}}
      Environment:
        Variables:
          CLUSTERNAP_TABLE: {Ref: Ledger}
          CLUSTERNAP_RECONCILER_FUNCTION: {Fn::Sub: "${AWS::StackName}-reconciler"}
          CLUSTERNAP_SLACK_CLIENT_ID: {Ref: SlackClientId}
          CLUSTERNAP_SLACK_CLIENT_SECRET_ARN: {Ref: SlackClientSecret}
          CLUSTERNAP_SLACK_BOT_TOKEN_ARN: {Ref: SlackBotToken}
          CLUSTERNAP_SESSION_KEY_ARN: {Ref: SessionKey}
      FunctionUrlConfig: {AuthType: NONE}

  DashboardLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: {Fn::Sub: "/aws/lambda/${AWS::StackName}-dashboard"}
      RetentionInDays: {Ref: LogRetentionDays}

  DashboardRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: dashboard
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: {Fn::GetAtt: [DashboardLogs, Arn]}
              - Effect: Allow
                Action: dynamodb:Query
                Resource: {Fn::GetAtt: [Ledger, Arn]}
                Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["status", "clusters", "detail", "advice", "hosts", "days", "nodes", "history/*", "intervals/*", "requests/*"]}}
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: {Fn::GetAtt: [Ledger, Arn]}
                Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["requests/*"]}}
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: {Fn::Sub: "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-reconciler"}
              # The bot token lists user groups, for the same permissions as in Slack.
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [{Ref: SessionKey}, {Ref: SlackClientSecret}, {Ref: SlackBotToken}]

  DroppedInvocations:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 345600
      SqsManagedSseEnabled: true

  Alarms:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: {Ref: Alarms}, Protocol: email, Endpoint: {Ref: AlarmEmail}}

  NoTicksAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: No tick has reached the reconciler for five minutes, so nothing wakes. See docs/operations.md.
      Namespace: ClusterNap
      MetricName: Ticks
      Dimensions: [{Name: Stack, Value: {Ref: AWS::StackName}}]
      Statistic: Sum
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      Period: 60
      EvaluationPeriods: 5
      TreatMissingData: breaching
      AlarmActions: [{Ref: Alarms}]
      OKActions: [{Ref: Alarms}]

  UnreachableClusterAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A cluster has been unreachable for five minutes. See docs/operations.md.
      Namespace: ClusterNap
      MetricName: UnreachableClusters
      Dimensions: [{Name: Stack, Value: {Ref: AWS::StackName}}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      EvaluationPeriods: 5
      TreatMissingData: notBreaching
      AlarmActions: [{Ref: Alarms}]
      OKActions: [{Ref: Alarms}]

  OverdueWakeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A namespace is still off ten minutes after it should have woken. See docs/operations.md.
      Namespace: ClusterNap
      MetricName: OverdueWakes
      Dimensions: [{Name: Stack, Value: {Ref: AWS::StackName}}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 60
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [{Ref: Alarms}]
      OKActions: [{Ref: Alarms}]

  DroppedInvocationAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda gave up on an invocation. See docs/operations.md.
      Namespace: AWS/SQS
      MetricName: NumberOfMessagesSent
      Dimensions: [{Name: QueueName, Value: {Fn::GetAtt: [DroppedInvocations, QueueName]}}]
      Statistic: Sum
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      Period: 300
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [{Ref: Alarms}]
      OKActions: [{Ref: Alarms}]

Outputs:
  DashboardAddress:
    Value: {Fn::GetAtt: [DashboardUrl, FunctionUrl]}
  SlackRedirectUrl:
    Value: {Fn::Sub: "${DashboardUrl.FunctionUrl}auth/callback"}
  SlackCommandUrl:
    Value: {Fn::Sub: "${SlackUrl.FunctionUrl}slack/commands"}
  SlackActionUrl:
    Value: {Fn::Sub: "${SlackUrl.FunctionUrl}slack/actions"}
  ArgoCdUrl:
    Value: {Fn::Sub: "${WebhookUrl.FunctionUrl}webhook/argocd/CLUSTER"}
  FluxUrl:
    Value: {Fn::Sub: "${WebhookUrl.FunctionUrl}webhook/flux/CLUSTER"}
  WakeUrl:
    Value: {Fn::Sub: "${WebhookUrl.FunctionUrl}wake/CLUSTER/NAMESPACE"}
  ReconcilerRoleArn:
    Value: {Fn::GetAtt: [ReconcilerRole, Arn]}
  TableName:
    Value: {Ref: Ledger}
  AlarmTopicArn:
    Value: {Ref: Alarms}
  WebhookSecretArn:
    Value: {Ref: WebhookSecret}
  WakeTokenArn:
    Value: {Ref: WakeToken}
  SlackSigningSecretArn:
    Value: {Ref: SlackSigningSecret}
  SlackBotTokenArn:
    Value: {Ref: SlackBotToken}
  SlackClientSecretArn:
    Value: {Ref: SlackClientSecret}
