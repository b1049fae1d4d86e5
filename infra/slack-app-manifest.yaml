# Create a Slack app from this manifest, with the stack's outputs in place of the three addresses.
display_information:
  name: ClusterNap
  description: Puts Kubernetes namespaces to sleep outside working hours
  background_color: "#4a47d5"
features:
  bot_user:
    display_name: ClusterNap
  slash_commands:
    - command: /nap
      url: https://example.invalid/slack/commands  # SlackCommandUrl
      description: Wake a namespace, plan its hours, or see what sleeps
      usage_hint: status | wake [NS] [2h] | sleep [NS] [until DAY] | resume | schedule | cancel | why | help
      should_escape: false
oauth_config:
  redirect_urls:
    - https://example.invalid/auth/callback  # SlackRedirectUrl
  scopes:
    bot: [commands, "chat:write", "chat:write.public", "usergroups:read", "users:read"]
    user: [openid, profile, email]
settings:
  interactivity:
    is_enabled: true
    request_url: https://example.invalid/slack/actions  # SlackActionUrl
