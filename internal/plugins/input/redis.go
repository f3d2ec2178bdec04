package input

import (
	"cmp"
	"context"
	"fmt"
	"time"

	redigo "github.com/gomodule/redigo/redis"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/connector/redis"
	"datastash/plugin"
)

// redisPoll is the wait before an empty list is looked at again.
const redisPoll = 50 * time.Millisecond

type redisOptions struct {
	Key      string        `opt:"key,required" doc:"The name of the list or channel, or a pattern of channels."`
	DataType string        `opt:"data_type,required" enum:"list,channel,pattern_channel" doc:"What key names."`
	Host     string        `opt:"host" default:"127.0.0.1" doc:"The server, as name or name:port."`
	Socket   string        `opt:"path" doc:"A Unix socket to use instead of host."`
	Batch    int           `opt:"batch_count" default:"125" min:"1" doc:"Most entries to take from a list at a time. More than 4000 counts as 4000."`
	Codec    *plugin.Codec `opt:"codec" default:"json" doc:"How each entry becomes events."`
	redis.Options
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "redis",
		Summary: "Takes entries from a Redis list, or messages from channels.",
		Details: "A list's entries stay in Redis until they are delivered, under keys that start with `KEY:datastash1`. After a crash, " +
			"the next reader puts them back at the head of the list. Several readers may share a list. With `--once`, the input ends when the list is empty.\n\n" +
			"Redis keeps no channel's messages: those published while the input is not connected are lost, and so in a crash are those not yet delivered, " +
			"or with `queue.type: persisted` not yet on disk. An event's channel is in `[@metadata][redis_channel]`.",
		Example: `redis { key => "orders" data_type => "list" host => "cache.example.com" }`,
		Ignored: []string{"threads"},
		Refused: map[string]string{"command_map": "connect to a server whose commands have their usual names"},
	}, func(env *plugin.Env, o redisOptions) (plugin.Input, error) {
		server, err := o.Server(o.Host, o.Socket)
		peer := retry.New(o.Options.Options, env.Log, env.Finite)
		peer.Max = time.Second
		return &redisInput{env, o, server, peer}, err
	})
}

type redisInput struct {
	env *plugin.Env
	redisOptions
	server *redis.Server
	peer   *retry.Retrier
}

func (in *redisInput) Traits() plugin.InputTraits {
	return plugin.InputTraits{Finite: in.DataType == "list" && in.env.Once, Volatile: in.DataType != "list"}
}

func (in *redisInput) Run(ctx context.Context, sink plugin.Sink) error {
	gathered := newMessages(sink, &plugin.Source{Name: "redis " + in.Key, ID: plugin.NewID()}, in.Codec)
	if in.DataType != "list" {
		return in.peer.Do(ctx, func() error { return in.server.Judge(in.subscribe(ctx, gathered)) })
	}
	list := redis.NewList(in.server, in.Key)
	defer list.Close()
	err := in.drain(ctx, list, gathered)
	err = cmp.Or(sink.Drain(), err)
	if gathered.block.Offset > 0 {
		ctx, last := context.WithoutCancel(ctx), &retry.Retrier{Tries: 4}
		if err := last.Do(ctx, func() error { return list.Settle(ctx) }); err != nil {
			in.env.Log.Warn(fmt.Sprintf("the last entries could not be removed, so they will be read again: %v", err))
		}
	}
	return err
}

func (in *redisInput) drain(ctx context.Context, list *redis.List, gathered *messages) error {
	for ctx.Err() == nil {
		var entries [][]byte
		var delivered func()
		err := in.peer.Do(ctx, func() (err error) {
			entries, delivered, err = list.Take(ctx, min(in.Batch, redis.MaxBatch))
			return err
		})
		for i := 0; err == nil && i < len(entries); i++ {
			err = gathered.add(entries[i])
		}
		switch {
		case err != nil || entries == nil && in.env.Once:
			return err
		case entries == nil:
			err = retry.Sleep(ctx, redisPoll)
		default:
			err = gathered.flush(func(o plugin.Outcome) {
				if o.Err == nil {
					delivered()
				}
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// subscribe passes on messages until the connection or ctx ends.
func (in *redisInput) subscribe(ctx context.Context, gathered *messages) error {
	conn, err := in.server.Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	channels := redigo.PubSubConn{Conn: conn}
	join, leave := channels.Subscribe, channels.Unsubscribe
	if in.DataType == "pattern_channel" {
		join, leave = channels.PSubscribe, channels.PUnsubscribe
	}
	if err := join(in.Key); err != nil {
		return err
	}
	// The answer to leaving comes after every message that was published before it.
	defer context.AfterFunc(ctx, func() {
		if leave() != nil {
			conn.Close()
		}
	})()
	path := event.ParsePath("[@metadata][redis_channel]")
	var channel *string
	for {
		switch reply := channels.ReceiveWithTimeout(0).(type) {
		case error:
			return reply
		case redigo.Subscription:
			if reply.Count == 0 {
				return nil
			}
			in.env.Log.Info(fmt.Sprintf("%s listens to %s at %s", in.env.ID, in.Key, in.server.Address))
		case redigo.Message:
			if channel == nil || *channel != reply.Channel {
				source := *gathered.block.Source
				source.Fields = []plugin.SourceField{textField(path, reply.Channel)}
				channel, gathered.block.Source = &reply.Channel, &source
			}
			if err := cmp.Or(gathered.add(reply.Data), gathered.flush(nil)); err != nil {
				return retry.Permanent(err)
			}
		}
	}
}
