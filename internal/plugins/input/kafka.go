package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"datastash/event"
	"datastash/internal/connector/kafka"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

type kafkaOptions struct {
	kafka.ConsumerOptions
	Codec      *plugin.Codec `opt:"codec" default:"plain" doc:"How each record's value becomes events."`
	Decoration string        `opt:"decorate_events" default:"none" enum:"none,basic,extended,false,true" doc:"basic sets topic, consumer_group, partition, offset, key and timestamp under [@metadata][kafka]. extended adds headers."`
}

func init() {
	refused := kafka.ListRefused()
	refused["schema_registry_url"] = "Avro is not supported; produce JSON"
	refused["zk_connect"] = "name the brokers in bootstrap_servers"
	plugin.RegisterInput(plugin.Doc{
		Name:    "kafka",
		Summary: "Reads Kafka topics as a member of a consumer group.",
		Details: "Offsets are committed only after delivery, also through a rebalance, so a crash repeats records and never skips one. " +
			"A repeated record has the same idempotency key. With `--once`, the input ends when it has read what its partitions held at the start. " +
			"It is tested against franz-go's kfake, not against a real broker.",
		Example: `kafka { bootstrap_servers => "kafka.example.com:9092" topics => ["orders"] auto_offset_reset => "earliest" codec => json }`,
		Ignored: append([]string{
			"check_crcs", "consumer_threads", "enable_auto_commit", "exclude_internal_topics", "fetch_max_bytes", "fetch_max_wait_ms",
			"fetch_min_bytes", "group_protocol", "max_partition_fetch_bytes", "poll_timeout_ms",
		}, kafka.Ignored...),
		Refused: refused,
	}, newKafka)
}

// kafkaEnvelope says how a record's value is wrapped.
type kafkaEnvelope struct {
	// HasMetadata is set if a line of JSON for [@metadata][kafka] precedes the value.
	HasMetadata bool `json:"metadata,omitempty"`
}

type kafkaInput struct {
	wrapping
	kafkaOptions
	envelope kafkaEnvelope
	consumer *kafka.Consumer
	codec    *plugin.Codec
	isFinite bool
}

func newKafka(env *plugin.Env, o kafkaOptions) (plugin.Input, error) {
	in := &kafkaInput{kafkaOptions: o, codec: o.Codec, isFinite: env.Once}
	in.envelope.HasMetadata = o.Decoration != "none" && o.Decoration != "false"
	var errCodec, errConsumer error
	if in.envelope.HasMetadata || o.Codec.Lines {
		in.codec, errCodec = wrapper{Kafka: &in.envelope}.around(o.Codec)
	}
	in.consumer, errConsumer = kafka.NewConsumer(env, o.ConsumerOptions)
	return in, errors.Join(errCodec, errConsumer)
}

func (in *kafkaInput) Traits() plugin.InputTraits { return plugin.InputTraits{Finite: in.isFinite} }

func (in *kafkaInput) Run(ctx context.Context, sink plugin.Sink) error {
	var data []byte
	return in.consumer.Run(ctx, sink, func(partition kafka.Partition, done func(plugin.Outcome)) (err error) {
		block := plugin.Block{Source: &plugin.Source{Name: partition.Name, ID: partition.ID}, Codec: in.codec, Numbered: true, Data: data[:0]}
		for _, record := range partition.Records {
			// The offsets in a block are consecutive, but compaction and transactions leave gaps.
			if len(block.Ends) > 0 && (record.Offset != block.Offset+int64(len(block.Ends)) || len(block.Data) >= messageBytes) {
				if err := sink.Send(block); err != nil {
					return err
				}
				block.Data, block.Ends = block.Data[:0], block.Ends[:0]
			}
			if len(block.Ends) == 0 {
				block.Offset, block.Line = record.Offset, record.Offset
			}
			if block.Data, err = in.appendRecord(block.Data, record); err != nil {
				return fmt.Errorf("%s, offset %d: %w", partition.Name, record.Offset, err)
			}
			block.Ends = append(block.Ends, int32(len(block.Data)))
		}
		block.Done, data = done, block.Data
		return sink.Send(block)
	})
}

func (in *kafkaInput) appendRecord(dst []byte, record *kgo.Record) ([]byte, error) {
	if in.envelope.HasMetadata {
		dst = in.appendMetadata(dst, record)
	}
	if in.Codec.Charset == "" {
		return append(dst, record.Value...), nil
	}
	text, err := charset.Decode(record.Value, in.Codec.Charset)
	return append(dst, text...), err
}

func (in *kafkaInput) appendMetadata(dst []byte, record *kgo.Record) []byte {
	dst = event.AppendJSONString(append(dst, `{"topic":`...), record.Topic)
	dst = event.AppendJSONString(append(dst, `,"consumer_group":`...), in.GroupID)
	dst = fmt.Appendf(dst, `,"partition":%d,"offset":%d,"timestamp":%d,"key":`, record.Partition, record.Offset, record.Timestamp.UnixMilli())
	if record.Key == nil {
		dst = append(dst, "null"...)
	} else {
		dst = event.AppendJSONString(dst, strings.ToValidUTF8(string(record.Key), "\uFFFD"))
	}
	if in.Decoration == "extended" && len(record.Headers) > 0 {
		dst = append(dst, `,"headers":{`...)
		separator := ""
		for _, header := range record.Headers {
			if header.Value != nil && utf8.Valid(header.Value) && utf8.ValidString(header.Key) {
				dst = event.AppendJSONString(append(dst, separator...), header.Key)
				dst = event.AppendJSONString(append(dst, ':'), string(header.Value))
				separator = ","
			}
		}
		dst = append(dst, '}')
	}
	return append(dst, "}\n"...)
}

// newDecoder also cuts the value for a codec that reads lines, so that each Kafka record has one offset.
func (envelope kafkaEnvelope) newDecoder(inner *plugin.Codec) func(*event.Batch, string) {
	metadataPath, delimiter := event.PathOf("@metadata", "kafka"), cmp.Or(inner.Delimiter, "\n")
	decodeValue := inner.Decode
	if inner.Lines {
		decodeValue = func(b *event.Batch, value string) {
			var cutter plugin.Cutter = plugin.LineCutter(delimiter)
			if inner.NewCutter != nil {
				cutter = inner.NewCutter(delimiter)
			}
			start := int32(0)
			for _, end := range cutter.Cut(nil, value, true) {
				inner.Decode(b, strings.TrimSuffix(strings.TrimSuffix(value[start:end], delimiter), "\r"))
				start = end
			}
		}
	}
	if !envelope.HasMetadata {
		return decodeValue
	}
	return func(b *event.Batch, record string) {
		line, value, _ := strings.Cut(record, "\n")
		metadata, _ := b.ParseJSON(line) // appendMetadata wrote it
		firstIndex := len(b.Events)
		decodeValue(b, value)
		for _, e := range b.Events[firstIndex:] {
			_ = e.Set(metadataPath, b.Clone(metadata)) // @metadata is always a hash
		}
	}
}
