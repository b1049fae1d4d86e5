# Shows ClusterNap's wake page in place of nginx's own 503. An app's 503 is left as it is.
# Put the dashboard's host below. Add any snippets that you have already, since these replace them. Then:
#
#   helm upgrade ingress-nginx ingress-nginx/ingress-nginx --reuse-values -f infra/wake-page/ingress-nginx.yaml
controller:
  # For `traffic.preset: ingress-nginx`.
  metrics:
    enabled: true
  config:
    # The metrics have no User-Agent, so health checks and crawlers are counted under a path of their own.
    http-snippet: |
      map $http_user_agent $clusternap_path {
        default $location_path;
        "~*(health|probe|monitor|uptime|pingdom|statuscake|synthetic|blackbox|prometheus|googlehc|bot/|bot;|bot-|crawl|spider)" "(probe)";
      }
    location-snippet: |
      set $location_path $clusternap_path;
    server-snippet: |
      error_page 503 = @clusternap;
      location @clusternap {
        set $clusternap dashboard.example.invalid;
        # Only Accept is passed on, and so no Cookie or Authorization.
        proxy_pass_request_headers off;
        proxy_pass_request_body off;
        proxy_method GET;
        proxy_set_header Host $clusternap;
        proxy_set_header Accept $http_accept;
        proxy_set_header Content-Length "";
        proxy_http_version 1.1;
        proxy_intercept_errors off;
        proxy_ssl_server_name on;
        proxy_ssl_verify on;
        proxy_ssl_verify_depth 3;
        proxy_ssl_trusted_certificate /etc/ssl/certs/ca-certificates.crt;
        proxy_pass https://$clusternap/asleep?url=$scheme://$http_host$request_uri;
      }
