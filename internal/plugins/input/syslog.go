package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"sync"

	"datastash/event"
	"datastash/internal/base/quota"
	"datastash/internal/config/tlsconfig"
	"datastash/internal/connector/socket"
	"datastash/internal/connector/syslog"
	"datastash/plugin"
)

type syslogOptions struct {
	Port  int           `opt:"port" default:"514" min:"0" max:"65535" doc:"The port to listen on, for both TCP and UDP. 0 picks a free one, which is logged."`
	Codec *plugin.Codec `opt:"codec" default:"plain" doc:"How a message becomes an event, before syslog_field is parsed."`
	syslog.Options
	TCPStream
	socket.UDPOptions
	tlsconfig.Server
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "syslog",
		Summary: "Takes syslog messages over TCP and UDP, and parses them.",
		Details: "It reads RFC 3164 and RFC 5424. Over TCP, messages end at a line end or start with their length. With TLS, UDP is not opened.\n\n" +
			"A message that does not match is kept whole, with priority 13 unless it states one, and the tag `" + syslog.FailureTag + "`. " +
			"Syslog acknowledges nothing, so a crash loses what was not yet delivered, or with `queue.type: persisted` not yet on disk.",
		Example: `syslog { port => 5514 timezone => "Europe/Zurich" }`,
	}, func(env *plugin.Env, o syslogOptions) (plugin.Input, error) {
		parsed, errParser := wrapper{ECS: env.ECS, Syslog: &o.Options}.around(o.Codec)
		secure, errTLS := o.Server.Config()
		if o.Codec.NewFilter != nil {
			return nil, plugin.BadOption("codec", "the syslog input cannot use the %s codec", o.Codec.Name).WithHint("use the filter of that name")
		}
		return &syslogInput{env: env, syslogOptions: o, secure: secure, parsed: parsed, host: env.Field("host", "[host][ip]")},
			errors.Join(errParser, errTLS, o.check())
	})
}

type syslogInput struct {
	wrapping
	env *plugin.Env
	syslogOptions
	secure *tls.Config
	parsed *plugin.Codec
	host   *event.Path
	tcp    *socket.Listener
	udp    *socket.UDP
}

func (in *syslogInput) Traits() plugin.InputTraits { return plugin.InputTraits{Volatile: true} }

func (in *syslogInput) Open(ctx context.Context) (err error) {
	if in.tcp, err = socket.Open(ctx, in.listener(in.env, in.Port, in.secure)); err == nil && in.secure == nil {
		in.udp, err = socket.OpenUDP(ctx, in.env.ID, in.Host, in.tcp.Port, in.UDPOptions, in.env.Log)
	}
	return err
}

func (in *syslogInput) Close() error { return cmp.Or(in.tcp.Close(), in.udp.Close()) }

func (in *syslogInput) Run(ctx context.Context, sink plugin.Sink) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var udp sync.WaitGroup
	if in.udp != nil {
		udp.Go(func() {
			defer stop()
			gathered := newDatagrams(sink, in.parsed, in.host)
			err = in.udp.Serve(ctx, func(d socket.Datagram, more bool) error { return gathered.add(d.From, syslogTrim(d.Data), more) })
		})
	}
	account := quota.ListenerBudget.NewAccount()
	in.tcp.Serve(ctx, func(conn *socket.Conn) error { return in.serve(sink, conn, account) })
	udp.Wait()
	return err
}

func syslogTrim(message []byte) []byte { return bytes.TrimRight(message, "\x00\r\n") }

func (in *syslogInput) serve(sink plugin.Sink, conn *socket.Conn, account *quota.Account) error {
	source := &plugin.Source{Name: "syslog " + conn.Peer.String(), ID: plugin.NewID(), Fields: []plugin.SourceField{textField(in.host, conn.Peer.Addr().String())}}
	reader := bufio.NewReaderSize(conn, 32<<10)
	lease := account.NewLease(reader, conn.Interrupt)
	defer lease.Release()
	if !syslog.Counted(reader) {
		return in.read(sink, lease, source, in.parsed)
	}
	gathered := newMessages(sink, source, in.parsed)
	frames := syslog.NewFrameReader(syslogFlusher{lease, gathered}, lease, int(in.MaxLine))
	for {
		message, err := frames.ReadMessage()
		if err == nil {
			err = gathered.add(syslogTrim(message))
		}
		if err == io.EOF {
			return gathered.flush(nil)
		} else if err != nil {
			return cmp.Or(gathered.flush(nil), err)
		}
	}
}

// syslogFlusher sends the gathered messages before each read, which may wait.
type syslogFlusher struct {
	io.Reader
	gathered *messages
}

func (f syslogFlusher) Read(p []byte) (int, error) {
	if err := f.gathered.flush(nil); err != nil {
		return 0, err
	}
	return f.Reader.Read(p)
}
