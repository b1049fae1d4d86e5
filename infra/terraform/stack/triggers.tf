resource "aws_scheduler_schedule" "tick" {
  name                = "${var.name}-tick"
  schedule_expression = "cron(* * * * ? *)"
  flexible_time_window {
    mode = "OFF"
  }
  target {
    arn      = aws_lambda_function.each["scheduler"].arn
    role_arn = aws_iam_role.tick.arn
    retry_policy {
      maximum_retry_attempts       = 1
      maximum_event_age_in_seconds = 60
    }
  }
  # The scheduler invokes it by name.
  depends_on = [aws_lambda_function.reconciler]
}

# The provider adds the permissions that make such a URL public.
resource "aws_lambda_function_url" "each" {
  for_each           = var.public_urls
  function_name      = aws_lambda_function.each[each.key].function_name
  authorization_type = "NONE"
}

resource "aws_cloudwatch_event_rule" "argocd" {
  count          = var.argocd_event_bus == null ? 0 : 1
  name           = "${var.name}-argocd"
  event_bus_name = var.argocd_event_bus
  event_pattern  = jsonencode({ detail = { clusternap = [{ exists = true }], app = [{ exists = true }] } })
  tags           = var.tags
}

resource "aws_cloudwatch_event_target" "argocd" {
  count          = length(aws_cloudwatch_event_rule.argocd)
  rule           = aws_cloudwatch_event_rule.argocd[0].name
  event_bus_name = var.argocd_event_bus
  arn            = aws_lambda_function.each["webhook"].arn
}

resource "aws_lambda_permission" "argocd" {
  count         = length(aws_cloudwatch_event_rule.argocd)
  function_name = aws_lambda_function.each["webhook"].function_name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.argocd[0].arn
}
