package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/plugin"
)

// acknowledgementTimeout is the wait after which records in flight count as a failed try.
const acknowledgementTimeout = 5 * time.Second

// ProducerOptions are those of the kafka output.
type ProducerOptions struct {
	ClientOptions
	Topic           *event.Template                      `opt:"topic_id,required" doc:"The topic, with placeholders."`
	Key             *event.Template                      `opt:"message_key" doc:"The record's key, with placeholders. Equal keys go to one partition, in order."`
	Headers         plugin.Hash[string, *event.Template] `opt:"message_headers" doc:"The record's headers, with placeholders."`
	Codec           *plugin.Codec                        `opt:"codec" default:"plain" doc:"How each event is written. plain writes only the timestamp, host and message; json writes all."`
	Acks            string                               `opt:"acks" default:"all" enum:"0,1,all,-1" doc:"How many replicas must have a record. With 0 or 1 the producer is not idempotent, and a broker's failure can lose or double records."`
	Compression     string                               `opt:"compression_type" default:"none" enum:"none,gzip,snappy,lz4,zstd" doc:"How batches are compressed."`
	MaxRequestSize  int                                  `opt:"max_request_size" default:"1000012" min:"512" max:"100000000" doc:"Most bytes in a batch. A larger record is rejected."`
	Partitioner     string                               `opt:"partitioner" default:"default" enum:"default,round_robin,uniform_sticky" doc:"default hashes the key as the Java client does; the others ignore it."`
	KeySerializer   string                               `opt:"key_serializer" enum:"org.apache.kafka.common.serialization.StringSerializer,org.apache.kafka.common.serialization.ByteArraySerializer" doc:"Either writes UTF-8."`
	ValueSerializer string                               `opt:"value_serializer" enum:"org.apache.kafka.common.serialization.StringSerializer,org.apache.kafka.common.serialization.ByteArraySerializer" doc:"Either writes the codec's bytes."`
}

// Producer is the kafka output.
type Producer struct {
	options       ProducerOptions
	retrier       *retry.Retrier
	clientOptions []kgo.Opt
	topicPattern  *regexp.Regexp
	client        *kgo.Client
}

// pendingRow is a row and the result of producing it.
type pendingRow struct {
	chunk *plugin.Chunk
	index int
	err   error
}

// NewProducer checks the options, without connecting.
func NewProducer(env *plugin.Env, o ProducerOptions) (plugin.Output, error) {
	options, err := o.buildClientOptions()
	if err != nil {
		return nil, err
	}
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	options = append(options, kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(time.Millisecond), kgo.MaxBufferedRecords(1<<30),
		kgo.MetadataMinAge(500*time.Millisecond), kgo.ProducerBatchCompression(codecs[o.Compression]), kgo.ProducerBatchMaxBytes(int32(o.MaxRequestSize)))
	if acks, isPartial := map[string]kgo.Acks{"0": kgo.NoAck(), "1": kgo.LeaderAck()}[o.Acks]; isPartial {
		options = append(options, kgo.RequiredAcks(acks), kgo.DisableIdempotentWrite())
	}
	if partitioner := map[string]kgo.Partitioner{"round_robin": kgo.RoundRobinPartitioner(), "uniform_sticky": kgo.StickyPartitioner()}[o.Partitioner]; partitioner != nil {
		options = append(options, kgo.RecordPartitioner(partitioner))
	}
	p := &Producer{options: o, retrier: retry.New(o.Options, env.Log, env.Finite), clientOptions: options, topicPattern: regexp.MustCompile(`^[\w.-]{1,249}$`)}
	p.retrier.Max = time.Second
	if o.Topic.Static() && !p.topicPattern.MatchString(o.Topic.String()) {
		return nil, plugin.BadOption("topic_id", "%v", errInvalidTopic)
	}
	return p, kgo.ValidateOpts(options...)
}

var errInvalidTopic = errors.New("topic_id must have 1 to 249 letters, digits, dots, underscores and hyphens")

// Traits says that the output waits for a peer.
func (p *Producer) Traits() plugin.OutputTraits { return plugin.OutputTraits{BatchRows: 1} }

// Open waits for a broker.
func (p *Producer) Open(ctx context.Context) (err error) {
	if p.client, err = kgo.NewClient(p.clientOptions...); err != nil {
		return err
	}
	return p.retrier.Do(ctx, func() error { return checkConnection(ctx, p.client, p.retrier) })
}

// Encoder writes the key and each header's value with a length prefix, and then the value.
func (p *Producer) Encoder() plugin.Encoder {
	var text []byte
	appendPrefixed := func(dst []byte) []byte { return append(binary.BigEndian.AppendUint32(dst, uint32(len(text))), text...) }
	return plugin.EncoderFunc(func(c *plugin.Chunk, e *event.Event) error {
		var missing string
		if text, missing = p.options.Topic.AppendEscaped(text[:0], e, nil); missing != "" {
			return fmt.Errorf("the row has no value for %s, which topic_id needs", missing)
		}
		if (c.Route == "" || c.Route != string(text)) && !p.topicPattern.Match(text) {
			return errInvalidTopic
		}
		c.SetRoute(text)
		if p.options.Key != nil {
			if text, missing = p.options.Key.AppendEscaped(text[:0], e, nil); missing != "" {
				return fmt.Errorf("the row has no value for %s, which message_key needs", missing)
			}
			c.Data = appendPrefixed(c.Data)
		}
		for _, header := range p.options.Headers {
			text = header.Value.Append(text[:0], e)
			c.Data = appendPrefixed(c.Data)
		}
		c.Data = p.options.Codec.Encode(c.Data, e)
		return nil
	})
}

func (p *Producer) buildRecord(row *pendingRow) *kgo.Record {
	record := &kgo.Record{Topic: row.chunk.Rows[row.index].Route, Value: row.chunk.Bytes(row.index, row.index+1)}
	cutPrefixed := func() (text []byte) {
		end := 4 + binary.BigEndian.Uint32(record.Value)
		text, record.Value = record.Value[4:end], record.Value[end:]
		return text
	}
	if p.options.Key != nil {
		record.Key = cutPrefixed()
	}
	for _, header := range p.options.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: header.Key, Value: cutPrefixed()})
	}
	if record.Value == nil {
		record.Value = []byte{} // nil would be a tombstone
	}
	return record
}

// Write returns once the brokers have acknowledged or refused each row.
func (p *Producer) Write(ctx context.Context, d *plugin.Delivery) error {
	var rows []pendingRow
	for _, chunk := range d.Chunks {
		for index := range chunk.Rows {
			rows = append(rows, pendingRow{chunk: chunk, index: index})
		}
	}
	if err := p.produceRows(ctx, rows); err != nil {
		return err
	}
	for i := range rows {
		row := &rows[i]
		if isRecordError(row.err) { // one record fails all that are buffered for its partition
			if err := p.produceRows(ctx, rows[i:i+1]); err != nil {
				return err
			}
		}
		isTopicError := isAny(row.err, kerr.UnknownTopicOrPartition, kerr.InvalidTopicException, kerr.TopicAuthorizationFailed)
		switch {
		case row.err == nil:
		case isRecordError(row.err), isTopicError && !p.options.Topic.Static():
			row.chunk.Refuse(row.index, fmt.Sprintf("Kafka refused the record: %v", row.err))
		default:
			return fmt.Errorf("cannot write to the Kafka topic %q: %w", row.chunk.Rows[row.index].Route, row.err)
		}
	}
	return nil
}

func isRecordError(err error) bool {
	return err != nil && isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord)
}

// produceRows sets the err of each of rows. The client does the retries, and retrier only limits the wait.
func (p *Producer) produceRows(ctx context.Context, rows []pendingRow) error {
	var remaining atomic.Int64
	remaining.Store(int64(len(rows)))
	finished := make(chan struct{})
	for i := range rows {
		p.client.Produce(ctx, p.buildRecord(&rows[i]), func(_ *kgo.Record, err error) {
			rows[i].err = err
			if remaining.Add(-1) == 0 {
				close(finished)
			}
		})
	}
	return p.retrier.Do(ctx, func() error {
		select {
		case <-finished:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(acknowledgementTimeout):
			return cmp.Or(checkConnection(ctx, p.client, p.retrier), fmt.Errorf("the Kafka brokers have not acknowledged %d records", remaining.Load()))
		}
	})
}

// Close fails the records that a failed run has left in flight.
func (p *Producer) Close() error {
	if p.client != nil {
		p.client.Close()
	}
	return nil
}
