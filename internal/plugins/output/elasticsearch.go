package output

import (
	"datastash/internal/connector/elasticsearch"
	"datastash/internal/connector/httpclient"
	"datastash/plugin"
)

func init() {
	const useRouting = "set routing to the parent's id, and fill the join field with a mutate filter"
	doc := plugin.Doc{
		Name:    "elasticsearch",
		Summary: "Writes rows to Elasticsearch 6 to 9 or OpenSearch, in bulk.",
		Details: `Delivery is at least once, and a row that is sent again replaces itself: without document_id, its id comes from its
place in its source. Only a scripted update can take effect twice, if an answer is lost. Writes to one id land in input
order, each in a later request than the one before.

Documents that get 429 or 5xx, or meet a blocked index, are tried again on their own. One that is refused, a version
conflict included, is set aside with the server's reason. So is an event that lacks a field which index, document_id or
routing needs. A request that gets 400 or 413 is bisected until the invalid document is alone. A 403 or 5xx rejects a
document only if others do not get it. A permanent error that all documents get, such as 401, the shard limit, a missing
pipeline or a closed index, ends the run: no row is rejected, and no position advances.`,
		Example: `elasticsearch { hosts => ["https://search.example.com:9200"] index => "sales" document_id => "%{order}" }`,
		Ignored: append([]string{
			"codec", "workers", "idle_flush_time", "max_retries", "retry_max_items", "max_inflight_requests",
			"sniffing", "sniffing_delay", "sniffing_path", "resurrect_delay", "healthcheck_path", "absolute_healthcheck_path",
			"absolute_sniffing_path", "replication",
			"cluster", "node_name", "bind_host", "bind_port", "embedded", "embedded_http_port", "default_server_major_version",
			"silence_errors_in_log", "failure_type_logging_whitelist", "dlq_on_failed_indexname_interpolation",
		}, httpclient.Ignored...),
		Refused: map[string]string{"parent": useRouting, "join_field": useRouting},
	}
	plugin.RegisterOutput(doc, elasticsearch.New)

	doc.Name, doc.Summary = "opensearch", "Is another name for the elasticsearch output."
	doc.Example = `opensearch { hosts => ["https://search.example.com:9200"] index => "sales" }`
	plugin.RegisterOutput(doc, elasticsearch.New)
}
