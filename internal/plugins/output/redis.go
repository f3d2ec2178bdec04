package output

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	redigo "github.com/gomodule/redigo/redis"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/connector/redis"
	"datastash/plugin"
)

// redisBatch is the most rows in one command.
const redisBatch = 1000

type redisOptions struct {
	Key       *event.Template `opt:"key,required" doc:"The name of the list or channel, with placeholders."`
	DataType  string          `opt:"data_type,required" enum:"list,channel" doc:"Whether rows are pushed onto the tail of a list, or published."`
	Hosts     []string        `opt:"host" default:"[\"127.0.0.1\"]" doc:"Servers, each as name or name:port. One is used until it fails, and then the next."`
	Shuffle   bool            `opt:"shuffle_hosts" default:"true" doc:"Take the servers in random order."`
	Threshold int             `opt:"congestion_threshold" min:"0" doc:"Wait while a list is longer than this. 0 never waits."`
	Interval  time.Duration   `opt:"congestion_interval" default:"1" doc:"How long to wait before such a list is looked at again."`
	Reconnect time.Duration   `opt:"reconnect_interval" default:"1" doc:"The longest wait between tries."`
	Codec     *plugin.Codec   `opt:"codec" default:"json" doc:"How each event is written."`
	redis.Options
}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "redis",
		Summary: "Pushes rows onto a Redis list, or publishes them.",
		Details: "Rows go in batches and in order, and count as delivered once Redis has answered. A batch whose answer is lost goes again. " +
			"A row is set aside if it lacks a field that `key` needs, or if the key that its fields name holds no list. " +
			"Redis drops what is published to a channel without subscribers.",
		Example: `redis { key => "orders" data_type => "list" host => ["cache.example.com"] }`,
		Ignored: []string{"batch", "batch_events", "batch_timeout"},
	}, func(env *plugin.Env, o redisOptions) (plugin.Output, error) {
		out := &redisOutput{redisOptions: o, peer: retry.New(o.Options.Options, env.Log, env.Finite)}
		out.peer.Max = o.Reconnect
		for _, host := range o.Hosts {
			server, err := o.Server(host, "")
			if err != nil {
				return nil, err
			}
			out.servers = append(out.servers, server)
		}
		if len(out.servers) == 0 {
			return nil, plugin.BadOption("host", "host names no server")
		}
		if o.Shuffle {
			rand.Shuffle(len(out.servers), func(i, j int) { out.servers[i], out.servers[j] = out.servers[j], out.servers[i] })
		}
		return out, nil
	})
}

type redisOutput struct {
	redisOptions
	peer    *retry.Retrier
	servers []*redis.Server
	current int
	conn    redigo.Conn
}

func (o *redisOutput) Traits() plugin.OutputTraits { return plugin.OutputTraits{BatchRows: 1} }

func (o *redisOutput) Encoder() plugin.Encoder {
	var key []byte
	return plugin.EncoderFunc(func(c *plugin.Chunk, e *event.Event) error {
		var missing string
		if key, missing = o.Key.AppendEscaped(key[:0], e, nil); missing != "" {
			return fmt.Errorf("the row has no value for %s, which key needs", missing)
		}
		c.SetRoute(key)
		c.Data = o.Codec.Encode(c.Data, e)
		return nil
	})
}

// redisRows are rows of one chunk that go to one key.
type redisRows struct {
	key  string
	rows []int
}

func (o *redisOutput) Write(ctx context.Context, d *plugin.Delivery) error {
	size := min(cmp.Or(o.Threshold, redisBatch), redisBatch)
	for _, c := range d.Chunks {
		var batches []redisRows
		filling := map[string]int{}
		for row := range c.Rows {
			key := c.Rows[row].Route
			i, ok := filling[key]
			if !ok || len(batches[i].rows) == size {
				i, batches = len(batches), append(batches, redisRows{key: key})
				filling[key] = i
			}
			batches[i].rows = append(batches[i].rows, row)
		}
		for _, batch := range batches {
			if err := o.peer.Do(ctx, func() error { return o.try(ctx, c, batch) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// try sends a batch once, and after a failure moves on to the next server.
func (o *redisOutput) try(ctx context.Context, c *plugin.Chunk, batch redisRows) (err error) {
	server := o.servers[o.current]
	if o.conn == nil {
		o.conn, err = server.Dial(ctx)
	}
	if err == nil {
		err = o.send(ctx, c, batch)
	}
	if redis.WrongType(err) && !o.Key.Static() {
		for _, row := range batch.rows {
			c.Refuse(row, fmt.Sprintf("the Redis key %q holds no list", batch.key))
		}
		return nil
	}
	if err != nil {
		o.Close()
		o.conn, o.current = nil, (o.current+1)%len(o.servers)
	}
	return server.Judge(err)
}

func (o *redisOutput) send(ctx context.Context, c *plugin.Chunk, batch redisRows) (err error) {
	args := append(make([]any, 0, len(batch.rows)+1), batch.key)
	for _, row := range batch.rows {
		args = append(args, c.Bytes(row, row+1))
	}
	if o.DataType == "channel" {
		for _, message := range args[1 : len(args)-1] {
			_ = o.conn.Send("PUBLISH", batch.key, message) // Do reports a failure of any Send
		}
		_, err = o.conn.Do("PUBLISH", batch.key, args[len(args)-1])
		return err
	}
	for o.Threshold > 0 {
		length, err := redigo.Int(o.conn.Do("LLEN", batch.key))
		if err == nil && length <= o.Threshold {
			break
		}
		if err == nil && retry.IsStopping(ctx) {
			return fmt.Errorf("the list %q is longer than congestion_threshold", batch.key)
		}
		if err != nil || retry.Sleep(ctx, max(o.Interval, 10*time.Millisecond)) != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	_, err = o.conn.Do("RPUSH", args...)
	return err
}

func (o *redisOutput) Close() error {
	if o.conn != nil {
		o.conn.Close() // every command has had its answer
	}
	return nil
}
