package input

import (
	"context"
	"errors"
	"io"
	"time"

	"datastash/event"
	"datastash/internal/base/quota"
	"datastash/internal/config/tlsconfig"
	"datastash/internal/connector/lumberjack"
	"datastash/internal/connector/socket"
	"datastash/plugin"
)

// beatsKeepAlive is how often a sender that waits is told to wait on.
const beatsKeepAlive = time.Second

type beatsOptions struct {
	Port  int           `opt:"port,required" min:"0" max:"65535" doc:"The port to listen on, by custom 5044. 0 picks a free one, which is logged."`
	Codec *plugin.Codec `opt:"codec" default:"plain" doc:"How the message of each event is decoded."`
	Idle  time.Duration `opt:"client_inactivity_timeout" default:"60" doc:"End a connection that is silent this long and waits for no answer."`
	BeatsFields
	socket.Options
	tlsconfig.Server
}

// BeatsFields says what is added to each event.
type BeatsFields struct {
	CodecTag bool `opt:"include_codec_tag" default:"true" doc:"Tag each event that has a message with the codec's name, as in beats_input_codec_plain_applied." json:"CodecTag"`
	AddHost  bool `opt:"add_hostname" default:"true" doc:"If an event has no host, copy [beat][hostname] there, or to [host][name] under ECS." json:"AddHost"`
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "beats",
		Summary: "Takes events from Filebeat and the other Beats.",
		Details: "A batch is acknowledged once it is delivered, or with `queue.type: persisted` once it is on disk; meanwhile the sender gets keep-alives. " +
			"So a crash loses nothing, and the sender repeats the batch that was under way.",
		Example: `beats { port => 5044 }`,
		Ignored: []string{"executor_threads", "event_loop_threads", "ssl_handshake_timeout", "congestion_threshold"},
		Refused: map[string]string{
			"enrich":            "remove it: events get the sender's address in @metadata, and include_codec_tag decides the tag",
			"ssl_peer_metadata": "remove it: events hold nothing of the sender's certificate",
		},
	}, newBeats)
}

type beatsInput struct {
	wrapping
	env    *plugin.Env
	config socket.Config
	codec  *plugin.Codec
	server *socket.Listener
}

func newBeats(env *plugin.Env, o beatsOptions) (plugin.Input, error) {
	switch {
	case o.Codec.NewCutter != nil:
		return nil, plugin.BadOption("codec", "the %s codec would join the lines of different files", o.Codec.Name).WithHint("have the Beat join them, with its multiline settings")
	case o.Codec.NewFilter != nil:
		return nil, plugin.BadOption("codec", "the beats input cannot use the %s codec", o.Codec.Name).WithHint("use the filter of that name")
	case o.Codec.Charset != "" && o.Codec.Charset != "UTF-8":
		env.Log.Warn(env.ID + ": Beats always send UTF-8, so charset is not applied; set the file's encoding in the Beat")
	}
	codec, errCodec := wrapper{ECS: env.ECS, Beats: &o.BeatsFields}.around(o.Codec)
	secure, errTLS := o.Server.Config()
	return &beatsInput{
		env: env, codec: codec,
		config: socket.Config{Options: o.Options, Name: env.ID, Port: o.Port, Idle: o.Idle, TLS: secure, Log: env.Log},
	}, errors.Join(errCodec, errTLS)
}

func (in *beatsInput) Traits() plugin.InputTraits { return plugin.InputTraits{Volatile: true} }

func (in *beatsInput) Open(ctx context.Context) (err error) {
	in.server, err = socket.Open(ctx, in.config)
	return err
}

func (in *beatsInput) Close() error { return in.server.Close() }

func (in *beatsInput) Run(ctx context.Context, sink plugin.Sink) error {
	account := quota.ListenerBudget.NewAccount()
	in.server.Serve(ctx, func(conn *socket.Conn) error {
		conn.Acknowledged = true
		ip := conn.Peer.Addr().String()
		fields := []plugin.SourceField{textField(in.env.Field("[@metadata][ip_address]", "[@metadata][input][beats][host][ip]"), ip)}
		gathered := newMessages(sink, &plugin.Source{Name: "beats " + conn.Peer.String(), ID: plugin.NewID(), Fields: fields}, in.codec)
		reader := lumberjack.NewReader(ctx, account.NewLease(conn, conn.Interrupt), plugin.MaxRecord)
		for {
			err := reader.Open()
			if err == nil {
				err = beatsWindow(conn, reader, gathered)
			}
			if err == io.EOF || err != nil && ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
	return nil
}

// beatsWindow delivers the open window, and then acknowledges it.
func beatsWindow(conn *socket.Conn, reader *lumberjack.Reader, gathered *messages) error {
	answer := func(frame []byte) error {
		_ = conn.SetWriteDeadline(time.Now().Add(socket.HandshakeTime)) // on a broken connection, the write fails
		_, err := conn.Write(frame)
		return err
	}
	keepAlive, result := reader.KeepAlive(), make(chan error, 1)
	var ack []byte
	go func() {
		var err error
		if ack, err = reader.Events(gathered.add); err == nil {
			err = gathered.flush(func(o plugin.Outcome) { result <- o.Err })
		}
		if err != nil {
			result <- err
		}
	}()
	ticks := time.NewTicker(beatsKeepAlive)
	defer ticks.Stop()
	for {
		select {
		case err := <-result:
			if err != nil {
				return err
			}
			return answer(ack)
		case <-ticks.C:
			if answer(keepAlive) != nil {
				ticks.Stop() // the acknowledgement fails too
			}
		}
	}
}

// beatsDecoder makes events of what a Beat wraps around a message.
type beatsDecoder struct {
	inner          *plugin.Codec
	tag            string
	line           event.Key
	host, hostname *event.Path
}

func newBeatsDecoder(env *plugin.Env, inner *plugin.Codec, o BeatsFields) *beatsDecoder {
	d := &beatsDecoder{inner: inner, line: event.KeyOf("line")}
	if o.CodecTag {
		d.tag = "beats_input_codec_" + inner.Name + "_applied"
	}
	if o.AddHost {
		d.host, d.hostname = env.Field("host", "[host][name]"), event.PathOf("beat", "hostname")
	}
	return d
}

var errBeatsNoObject = errors.New("the Beat sent an event that is not a JSON object")

func (d *beatsDecoder) decode(b *event.Batch, record string) {
	v, _ := b.ParseJSON(record) // a fault gives null
	wrapper, first := v.Object(), len(b.Events)
	if wrapper == nil {
		e := b.NewEvent()
		e.Append(event.MessageKey, event.String(record))
		e.Reject("_jsonparsefailure", errBeatsNoObject)
		return
	}
	for _, key := range [...]event.Key{event.MessageKey, d.line} {
		if field := wrapper.Lookup(key); field != nil && len(b.Events) == first {
			if text, ok := field.Str(); ok {
				if d.inner.Decode(b, text); len(b.Events) > first {
					wrapper.Delete(key)
				}
			}
		}
	}
	tag := d.tag
	if len(b.Events) == first {
		tag = "beats_input_raw_event"
		b.NewEvent()
	}
	for i := first; i < len(b.Events); i++ {
		own := wrapper
		if i < len(b.Events)-1 {
			own = b.Clone(v).Object()
		}
		d.wrap(b.Events[i], own, tag)
	}
}

// wrap adds the Beat's fields, which win over the message's; but tags are joined.
func (d *beatsDecoder) wrap(e *event.Event, wrapper *event.Object, tag string) {
	b := e.Batch()
	if own, theirs := e.Lookup(event.TagsKey), wrapper.Lookup(event.TagsKey); own != nil && theirs != nil {
		*theirs = b.Extend(b.Items(*theirs), b.Items(*own)...)
	}
	if e.Absorb(wrapper); tag != "" {
		e.AddTag(tag)
	}
	if d.host != nil && e.Find(d.host) == nil {
		if name := e.Get(d.hostname); !name.IsNull() {
			_ = e.Set(d.host, name) // the event's own value is in the way, and stays
		}
	}
}
