package logstash

import (
	"cmp"
	"slices"
	"strings"
)

// pluginNames are the names in Logstash's manual, by kind.
var pluginNames = map[string]string{
	"input": "azure_event_hubs beats cloudwatch couchdb_changes elastic_agent elastic_serverless_forwarder elasticsearch eventlog exec " +
		"ganglia gelf github google_cloud_storage google_pubsub graphite heartbeat http http_poller imap irc java_generator java_stdin jdbc jms jmx " +
		"kafka kinesis log4j logstash lumberjack meetup mongodb opensearch puppet_facter rabbitmq redis relp rss s3 salesforce snmp snmptrap sqlite sqs " +
		"stomp syslog tcp twitter udp unix varnishlog websocket wmi xmpp zeromq",
	"filter": "age aggregate alter bytes checksum cidr cipher de_dot dns elapsed elastic_integration elasticsearch environment " +
		"extractnumbers geoip grep http java_uuid jdbc_static jdbc_streaming json_encode math memcached metricize metrics multiline opensearch range " +
		"rest ruby syslog_pri threats_classifier throttle tld useragent wurfl_device_detection xml",
	"output": "amazon_es app_search boundary circonus cloudwatch datadog datadog_metrics dynatrace elastic_app_search " +
		"elastic_workplace_search email exec ganglia gelf google_bigquery google_cloud_storage google_pubsub graphite graphtastic influxdb irc " +
		"java_stdout jdbc juggernaut kafka librato loggly logstash loki lumberjack metriccatcher mongodb nagios nagios_nsca opentsdb pagerduty " +
		"rabbitmq redis redmine riak riemann s3 sink slack sns solr_http sqs statsd stomp syslog tcp timber udp webhdfs websocket xmpp zabbix zeromq",
	"codec": "avro cef cloudfront cloudtrail collectd edn edn_lines es_bulk fluent graphite gzip_lines java_line java_plain jdots " +
		"msgpack netflow nmap protobuf",
}

var replacementHints = map[string]string{
	"output jdbc": "use the sql output", "output exec": "use the pipe output",
	"filter jdbc_static": "use the jdbc_streaming filter",
}

// FindReplacementHint says what to use instead of a plugin of Logstash, and reports
// whether its manual lists name under kind.
func FindReplacementHint(kind, name string) (hint string, isListed bool) {
	const generalHint = "docs/logstash.md says what to use instead, and docs/extending.md how to add a plugin or call a program"
	return cmp.Or(replacementHints[kind+" "+name], generalHint), slices.Contains(strings.Fields(pluginNames[kind]), name)
}
