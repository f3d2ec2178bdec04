package input

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/quota"
	"datastash/internal/base/retry"
	"datastash/internal/config/options"
	"datastash/internal/config/tlsconfig"
	"datastash/internal/connector/socket"
	"datastash/plugin"
)

// TCPStream holds the options of inputs that read lines from TCP connections.
type TCPStream struct {
	socket.Options
	Idle    time.Duration `opt:"idle_timeout" doc:"End a connection that is silent this long. Without it, one ends after a minute's silence, and only if max_connections is reached."`
	MaxLine options.Size  `opt:"max_line_bytes" default:"16 MiB" doc:"The longest record, up to 64 MiB. A longer one ends its connection, with a warning."`
	Proxy   bool          `opt:"proxy_protocol" doc:"Each connection starts with a PROXY header, version 1 or 2, that names the real sender."`
}

func (o TCPStream) check() error {
	if o.MaxLine < 1 || o.MaxLine > plugin.MaxRecord {
		return plugin.BadOption("max_line_bytes", "max_line_bytes must be between 1 and 64 MiB")
	}
	return nil
}

func (o TCPStream) listener(env *plugin.Env, port int, secure *tls.Config) socket.Config {
	return socket.Config{Options: o.Options, Name: env.ID, Port: port, Idle: o.Idle, TLS: secure, Proxy: o.Proxy, Log: env.Log}
}

// read sends a connection's records, the last one too if it has no delimiter.
func (o TCPStream) read(sink plugin.Sink, lease *quota.Lease, source *plugin.Source, codec *plugin.Codec) error {
	stream, err := sink.Stream(plugin.StreamConfig{Source: source, Codec: codec, MaxRecord: int(o.MaxLine)})
	if err != nil {
		return err
	}
	_, err = stream.ReadFrom(lease)
	return cmp.Or(err, stream.Close(nil))
}

type tcpOptions struct {
	Port      int           `opt:"port,required" min:"0" max:"65535" doc:"The port to listen on, or to connect to. 0 picks a free one, which is logged."`
	Mode      string        `opt:"mode" default:"server" enum:"server,client" doc:"A server listens. A client connects to host, and again whenever the connection ends."`
	Codec     *plugin.Codec `opt:"codec" default:"line" doc:"How each line becomes an event."`
	LookUp    bool          `opt:"dns_reverse_lookup_enabled" default:"true" doc:"Give events the sender's name instead of its address, if it is found within a second."`
	KeepAlive bool          `opt:"tcp_keep_alive" default:"true" doc:"Have the server probe silent connections, so that those to dead peers end."`
	TCPStream
	tlsconfig.Either
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "tcp",
		Summary: "Reads lines from TCP connections.",
		Details: "Senders are held back while the pipeline is full. When the run stops, what they had written is still read. " +
			"TCP acknowledges nothing, so a crash loses what was not yet delivered, or with `queue.type: persisted` not yet on disk.",
		Example: `tcp { port => 5000 codec => json_lines }`,
		Ignored: []string{"data_timeout"},
	}, func(env *plugin.Env, o tcpOptions) (plugin.Input, error) {
		configure := o.Either.Config
		if o.Mode == "client" {
			if configure = o.Client().Config; o.Proxy || o.Idle > 0 {
				return nil, plugin.BadOption("mode", "proxy_protocol and idle_timeout are for a server")
			}
		}
		secure, err := configure()
		return &tcpInput{env: env, tcpOptions: o, secure: secure}, cmp.Or(err, o.check())
	})
}

type tcpInput struct {
	env *plugin.Env
	tcpOptions
	secure *tls.Config
	server *socket.Listener
}

func (in *tcpInput) Traits() plugin.InputTraits { return plugin.InputTraits{Volatile: true} }

func (in *tcpInput) Open(ctx context.Context) (err error) {
	if in.Mode == "server" {
		config := in.listener(in.env, in.Port, in.secure)
		config.NoKeepAlive = !in.KeepAlive
		in.server, err = socket.Open(ctx, config)
	}
	return err
}

func (in *tcpInput) Close() error { return in.server.Close() }

func (in *tcpInput) Run(ctx context.Context, sink plugin.Sink) error {
	account := quota.ListenerBudget.NewAccount()
	handle := func(conn *socket.Conn) error {
		if d := in.Codec.Delimiter; d != "" {
			conn.LineEnd = d[len(d)-1]
		}
		lease := account.NewLease(conn, conn.Interrupt)
		defer lease.Release()
		return in.read(sink, lease, in.source(ctx, conn), in.Codec)
	}
	if in.server != nil {
		in.server.Serve(ctx, handle)
		return nil
	}
	peer, address := &retry.Retrier{Log: in.env.Log, Max: 5 * time.Second}, net.JoinHostPort(in.Host, strconv.Itoa(in.Port))
	for {
		var raw net.Conn
		if err := peer.Do(ctx, func() (err error) {
			raw, err = socket.Dial(ctx, address, in.secure, socket.DialTime)
			return err
		}); err != nil {
			return err
		}
		conn := socket.Adopt(ctx, raw)
		if err := handle(conn); err != nil {
			in.env.Log.Warn(fmt.Sprintf("%s: the connection to %s ends: %v", in.env.ID, address, err))
		}
		conn.Close()
		if err := retry.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

func (in *tcpInput) source(ctx context.Context, conn *socket.Conn) *plugin.Source {
	ip := conn.Peer.Addr().String()
	name := ip
	if in.LookUp {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if names, _ := net.DefaultResolver.LookupAddr(ctx, ip); len(names) > 0 {
			name = strings.TrimSuffix(names[0], ".")
		}
	}
	const under = "[@metadata][input][tcp]"
	fields := []plugin.SourceField{
		textField(in.env.Field("host", under+"[source][name]"), name),
		textField(in.env.Field("[@metadata][ip_address]", under+"[source][ip]"), ip),
		{Path: in.env.Field("port", under+"[source][port]"), Value: event.Int(int64(conn.Peer.Port()))},
	}
	if conn.Proxy.IsValid() {
		fields = append(fields, textField(in.env.Field("proxy_host", under+"[proxy][ip]"), conn.Proxy.Addr().String()),
			plugin.SourceField{Path: in.env.Field("proxy_port", under+"[proxy][port]"), Value: event.Int(int64(conn.Proxy.Port()))})
	}
	return &plugin.Source{Name: "tcp " + conn.Peer.String(), ID: plugin.NewID(), Fields: fields}
}
