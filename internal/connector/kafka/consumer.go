package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"datastash/internal/base/retry"
	"datastash/plugin"
)

const (
	pollTimeout   = 250 * time.Millisecond
	commitTimeout = 5 * time.Second
	// idleCheckInterval is the time without records after which the connection is checked.
	idleCheckInterval = 5 * time.Second
)

// ConsumerOptions are those of the kafka input.
type ConsumerOptions struct {
	ClientOptions
	Topics            []string `opt:"topics" default:"[\"logstash\"]" doc:"Topics to read."`
	TopicsPattern     string   `opt:"topics_pattern" doc:"A regular expression for whole topic names, instead of topics."`
	GroupID           string   `opt:"group_id" default:"logstash" doc:"The consumer group, whose members share the partitions and the offsets."`
	InstanceID        string   `opt:"group_instance_id" doc:"A name for static membership."`
	OffsetReset       string   `opt:"auto_offset_reset" default:"latest" enum:"earliest,latest,none" doc:"Where to start in a partition without a valid offset. none ends the run."`
	CommitInterval    int      `opt:"auto_commit_interval_ms" default:"1000" min:"0" doc:"Time between commits of the delivered offsets, at least 100."`
	IsolationLevel    string   `opt:"isolation_level" default:"read_uncommitted" enum:"read_uncommitted,read_committed" doc:"read_committed leaves out open and aborted transactions."`
	Strategy          string   `opt:"partition_assignment_strategy" enum:"range,round_robin,sticky,cooperative_sticky" doc:"By default range or cooperative_sticky, as the group has it."`
	SessionTimeout    int      `opt:"session_timeout_ms" default:"10000" min:"100" doc:"Time without a heartbeat after which the group removes this member."`
	HeartbeatInterval int      `opt:"heartbeat_interval_ms" default:"3000" min:"1" doc:"Time between heartbeats."`
	RebalanceTimeout  int      `opt:"max_poll_interval_ms" default:"300000" min:"100" doc:"How long a rebalance waits for this member's deliveries."`
	MaxPollRecords    int      `opt:"max_poll_records" default:"2000" min:"1" doc:"Most records to take at a time."`
	Rack              string   `opt:"client_rack" doc:"Prefer replicas in this rack."`
	AutoCreateTopics  bool     `opt:"auto_create_topics" default:"true" doc:"Let the broker create a missing topic, if it is configured to."`
	KeyDeserializer   string   `opt:"key_deserializer_class" enum:"org.apache.kafka.common.serialization.StringDeserializer,org.apache.kafka.common.serialization.ByteArrayDeserializer" doc:"Either reads the key as text."`
	ValueDeserializer string   `opt:"value_deserializer_class" enum:"org.apache.kafka.common.serialization.StringDeserializer,org.apache.kafka.common.serialization.ByteArrayDeserializer" doc:"Either passes the value to the codec."`
}

// Partition is records of one partition, in order and without transaction markers.
type Partition struct {
	Name string
	// ID is the same in each run, unless the broker is too old to give topics an id.
	ID      string
	Records []*kgo.Record
}

// Consumer is a member of a consumer group.
type Consumer struct {
	options       ConsumerOptions
	env           *plugin.Env
	retrier       *retry.Retrier
	clientOptions []kgo.Opt
	topicPattern  *regexp.Regexp
	runID         string

	client  *kgo.Client
	backlog backlog
	fail    context.CancelCauseFunc
}

// NewConsumer checks the options, without connecting.
func NewConsumer(env *plugin.Env, o ConsumerOptions) (c *Consumer, err error) {
	c = &Consumer{options: o, env: env, retrier: retry.New(o.Options, env.Log, env.Finite), runID: plugin.NewID()}
	if c.clientOptions, err = o.buildClientOptions(); err != nil {
		return nil, err
	}
	if o.TopicsPattern != "" {
		if c.topicPattern, err = regexp.Compile(`^(?:` + o.TopicsPattern + `)$`); err != nil {
			return nil, plugin.BadOption("topics_pattern", "%v", err)
		}
	} else if len(o.Topics) == 0 {
		return nil, plugin.BadOption("topics", "topics is empty")
	}
	return c, kgo.ValidateOpts(c.buildGroupOptions()...)
}

func (c *Consumer) buildGroupOptions() []kgo.Opt {
	o := c.options
	reset := map[string]kgo.Offset{"earliest": kgo.NewOffset().AtStart(), "latest": kgo.NewOffset().AtEnd(), "none": kgo.NoResetOffset()}
	balancers := map[string][]kgo.GroupBalancer{
		"": {kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()}, "range": {kgo.RangeBalancer()}, "round_robin": {kgo.RoundRobinBalancer()},
		"sticky": {kgo.StickyBalancer()}, "cooperative_sticky": {kgo.CooperativeStickyBalancer()},
	}
	options := append(slices.Clone(c.clientOptions),
		kgo.ConsumerGroup(o.GroupID), kgo.Balancers(balancers[o.Strategy]...), kgo.Rack(o.Rack), kgo.ConsumeResetOffset(reset[o.OffsetReset]),
		kgo.SessionTimeout(toDuration(o.SessionTimeout)), kgo.HeartbeatInterval(toDuration(o.HeartbeatInterval)),
		kgo.RebalanceTimeout(toDuration(o.RebalanceTimeout)), kgo.FetchMaxWait(500*time.Millisecond), kgo.FetchMaxBytes(8<<20),
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(toDuration(max(o.CommitInterval, 100))), kgo.BlockRebalanceOnPoll(), kgo.KeepControlRecords())
	if c.topicPattern != nil {
		options = append(options, kgo.ConsumeRegex(), kgo.ConsumeTopics(c.topicPattern.String()))
	} else {
		options = append(options, kgo.ConsumeTopics(o.Topics...))
	}
	if o.InstanceID != "" {
		options = append(options, kgo.InstanceID(o.InstanceID))
	}
	if o.IsolationLevel == "read_committed" {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if o.AutoCreateTopics {
		options = append(options, kgo.AllowAutoTopicCreation())
	}
	return options
}

// Run passes records to send until ctx ends, or under --once until each assigned
// partition is read up to the end that it had when it was assigned.
func (c *Consumer) Run(ctx context.Context, sink plugin.Sink, send func(Partition, func(plugin.Outcome)) error) (err error) {
	if err := c.checkCluster(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	polling, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	c.fail = fail
	isCreated := make(chan struct{})
	c.client, err = kgo.NewClient(append(c.buildGroupOptions(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
			<-isCreated
			c.backlog.addPartitions(assigned)
		}),
		kgo.AdjustFetchOffsetsFn(c.resolveOffsets),
		kgo.OnPartitionsRevoked(func(ctx context.Context, _ *kgo.Client, revoked map[string][]int32) {
			_ = sink.Drain() // a failed delivery marks no offset, and ends the run
			c.commitDelivered(ctx)
			c.backlog.removePartitions(revoked)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			_ = sink.Drain() // so that no offset is marked after its partition has another owner
			c.backlog.removePartitions(lost)
		}))...)
	close(isCreated)
	if err != nil {
		return err
	}
	defer c.leaveGroup(ctx)
	if err = c.pollRecords(polling, send); ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		err = nil
	}
	return cmp.Or(sink.Drain(), err)
}

// checkCluster waits for a broker. Under --once a missing topic is an error, since no partition would ever be assigned.
func (c *Consumer) checkCluster(ctx context.Context) error {
	client, err := kgo.NewClient(c.clientOptions...)
	if err != nil {
		return err
	}
	defer client.Close()
	return c.retrier.Do(ctx, func() error {
		if err := checkConnection(ctx, client, c.retrier); err != nil || !c.env.Once {
			return err
		}
		topics, err := kadm.NewClient(client).ListTopics(ctx)
		if err != nil {
			return err
		}
		if c.topicPattern != nil {
			if !slices.ContainsFunc(topics.Names(), c.topicPattern.MatchString) {
				return retry.Permanent(errors.New("no Kafka topic matches topics_pattern"))
			}
			return nil
		}
		for _, topic := range c.options.Topics {
			if !topics.Has(topic) {
				return retry.Permanent(fmt.Errorf("the Kafka topic %q does not exist, or the user may not describe it", topic))
			}
		}
		return nil
	})
}

func (c *Consumer) pollRecords(ctx context.Context, send func(Partition, func(plugin.Outcome)) error) (err error) {
	lastResponse := time.Now()
	for err == nil && ctx.Err() == nil && !(c.env.Once && c.backlog.isEmpty()) {
		polling, cancel := context.WithTimeout(ctx, pollTimeout)
		fetches := c.client.PollRecords(polling, c.options.MaxPollRecords)
		cancel()
		err = cmp.Or(c.sendFetches(fetches, send), c.findPermanentError(fetches))
		c.client.AllowRebalance()
		if fetches.NumRecords() > 0 {
			lastResponse = time.Now()
		} else if err == nil && time.Since(lastResponse) > idleCheckInterval {
			err = c.retrier.Do(ctx, func() error { return checkConnection(ctx, c.client, c.retrier) })
			lastResponse = time.Now()
		}
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (c *Consumer) sendFetches(fetches kgo.Fetches, send func(Partition, func(plugin.Outcome)) error) error {
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			topicID := c.runID
			if topic.TopicID != [16]byte{} {
				topicID = fmt.Sprintf("%x", topic.TopicID)
			}
			for _, fetched := range topic.Partitions {
				if len(fetched.Records) == 0 {
					continue
				}
				last := fetched.Records[len(fetched.Records)-1]
				name := fmt.Sprintf("kafka %s-%d", topic.Topic, fetched.Partition)
				records := slices.DeleteFunc(slices.Clone(fetched.Records), func(r *kgo.Record) bool { return r.Attrs.IsControl() })
				err := send(Partition{name, name + " " + topicID + " " + c.options.GroupID, records}, func(outcome plugin.Outcome) {
					if outcome.Err == nil {
						c.client.MarkCommitRecords(last)
					}
				})
				if err != nil {
					return err
				}
				c.backlog.advance(partitionKey{topic.Topic, fetched.Partition}, last.Offset+1)
			}
		}
	}
	return nil
}

// findPermanentError logs the errors from which the client recovers.
func (c *Consumer) findPermanentError(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		err := fmt.Errorf("cannot read from Kafka: %w", failure.Err)
		if failure.Topic != "" {
			err = fmt.Errorf("cannot read partition %d of the Kafka topic %q: %w", failure.Partition, failure.Topic, failure.Err)
		}
		switch {
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		case isPermanent(err) && !isAny(err, kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress):
			return err
		default:
			c.retrier.Warn(err, pollTimeout)
		}
	}
	return nil
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func (c *Consumer) commitDelivered(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	if err := c.client.CommitMarkedOffsets(ctx); err != nil && !errors.Is(err, context.Canceled) {
		c.env.Log.Warn(fmt.Sprintf("the last Kafka offsets were not committed, so their records will be read again: %v", err))
	}
}

// leaveGroup revokes all partitions, which commits the delivered offsets.
func (c *Consumer) leaveGroup(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout+time.Second)
	defer cancel()
	_ = c.client.LeaveGroupContext(ctx) // otherwise the session expires
	c.client.Close()
}
