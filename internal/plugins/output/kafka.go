package output

import (
	"datastash/internal/connector/kafka"
	"datastash/plugin"
)

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "kafka",
		Summary: "Writes rows to Kafka topics.",
		Details: "The producer is idempotent, so its retries neither double nor reorder records. After a crash, the rows since the last saved " +
			"position are written again. A row is rejected if it is too large, lacks a field that `topic_id` or `message_key` needs, " +
			"or names a topic that is missing or forbidden. It is tested against franz-go's kfake, not against a real broker.",
		Example: `kafka { bootstrap_servers => "kafka.example.com:9092" topic_id => "orders" message_key => "%{order}" codec => json }`,
		Ignored: append([]string{"batch_size", "buffer_memory", "linger_ms", "metadata_fetch_timeout_ms", "retries"}, kafka.Ignored...),
		Refused: kafka.ListRefused(),
	}, kafka.NewProducer)
}
