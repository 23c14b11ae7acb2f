zone: Europe/Berlin
public_url: https://jobs.example/belfry
table_prefix: jobs_
skip_migrations: false
max_connections: 4
scripts: true
log_budget_mb: 512
http_jobs: {allow: [127.0.0.1/32]}
trusted_proxies: [127.0.0.1]
audit_age: 400d
auth:
  local_accounts: true
  login_lifetime: 8h
  oidc:
    - name: staff
      label: Société Générale
      issuer: https://login.example/realms/staff
      client_id: belfry
      client_secret_env: SSO_SECRET
      scopes: [openid, profile, groups]
      groups_claim: realm_access.roles
      audience: belfry-api
  proxy:
    from: [127.0.0.1/32, "::1"]
    user_header: X-User
    name_header: X-Name
    groups_header: X-Groups
    groups_separator: ","
access:
  roles:
    - name: on-call
      description: Stops what misbehaves
      permissions: [read, pause, cancel]
  bindings:
    - {subject: "user:root", role: admin}
    - subject: group:finance
      role: on-call
      executor: billing
    - subject: oidc:https://login.example/realms/staff#42
      role: caller
      executor: billing
      job: close-day
