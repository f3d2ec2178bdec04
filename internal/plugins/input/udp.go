package input

import (
	"cmp"
	"context"

	"datastash/event"
	"datastash/internal/connector/socket"
	"datastash/plugin"
)

type udpOptions struct {
	Port        int           `opt:"port,required" min:"0" max:"65535" doc:"The port to listen on. 0 picks a free one, which is logged."`
	Host        string        `opt:"host" default:"0.0.0.0" doc:"The address to listen on. The default is all of this machine's."`
	Codec       *plugin.Codec `opt:"codec" default:"plain" doc:"How each datagram becomes events."`
	SenderField *event.Path   `opt:"source_ip_fieldname" doc:"The field for the sender's address. Without it: host, or [host][ip] under ECS."`
	socket.UDPOptions
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "udp",
		Summary: "Takes UDP datagrams.",
		Details: "A datagram of any size is read whole. UDP cannot hold a sender back: once `queue_size` and the system's buffer are full, " +
			"the system drops what arrives. A crash loses what was not yet delivered, or with `queue.type: persisted` not yet on disk.",
		Example: `udp { port => 5000 codec => json }`,
		Ignored: []string{"buffer_size", "workers"},
	}, func(env *plugin.Env, o udpOptions) (plugin.Input, error) {
		o.SenderField = cmp.Or(o.SenderField, env.Field("host", "[host][ip]"))
		return &udpInput{env: env, udpOptions: o}, nil
	})
}

type udpInput struct {
	env *plugin.Env
	udpOptions
	socket *socket.UDP
}

func (in *udpInput) Traits() plugin.InputTraits { return plugin.InputTraits{Volatile: true} }

func (in *udpInput) Open(ctx context.Context) (err error) {
	in.socket, err = socket.OpenUDP(ctx, in.env.ID, in.Host, in.Port, in.UDPOptions, in.env.Log)
	return err
}

func (in *udpInput) Close() error { return in.socket.Close() }

func (in *udpInput) Run(ctx context.Context, sink plugin.Sink) error {
	gathered := newDatagrams(sink, in.Codec, in.SenderField)
	return in.socket.Serve(ctx, func(d socket.Datagram, more bool) error { return gathered.add(d.From, d.Data, more) })
}
