output "url" {
  description = "Where people reach the console."
  value       = local.app_settings.RETENTION_BASE_URL
}

output "service_account" {
  description = "The account that the console and the sweep run as."
  value       = google_service_account.this["app"].email
}

output "database_connection" {
  description = "The instance's name for the Cloud SQL Auth Proxy."
  value       = google_sql_database_instance.this.connection_name
}
