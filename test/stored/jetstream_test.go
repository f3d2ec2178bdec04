//go:build linux

package stored_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream expires job records after 30 days, by the timestamps in its files.
// A fixture therefore holds an export of the streams, which is published again.
const exportFile = "jetstream.json"

type exportedStream struct {
	Config    jetstream.StreamConfig     `json:"config"`
	Consumers []jetstream.ConsumerConfig `json:"consumers"`
	Messages  []exportedMessage          `json:"messages"`
}

type exportedMessage struct {
	Subject string      `json:"subject"`
	Header  nats.Header `json:"header"`
	Data    []byte      `json:"data"`
}

// jobStore is a NATS server on the directory of the hub's embedded one.
type jobStore struct {
	server     *server.Server
	connection *nats.Conn
	client     jetstream.JetStream
	dir        string
}

func openJobStore(t *testing.T) *jobStore {
	s := &jobStore{dir: findFile(t, ".state/datastash/jobs-*")}
	var err error
	s.server, err = server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: s.dir,
	})
	requireNoError(t, err)
	s.server.Start()
	t.Cleanup(s.server.Shutdown)
	if !s.server.ReadyForConnections(time.Minute) {
		t.Fatal("the NATS server did not start")
	}
	s.connection, err = nats.Connect(s.server.ClientURL())
	requireNoError(t, err)
	s.client, err = jetstream.New(s.connection)
	requireNoError(t, err)
	return s
}

func (s *jobStore) close() {
	s.connection.Close()
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

// workerHost matches the host name of the recording machine in a job record.
var workerHost = regexp.MustCompile(`"Worker":"[^"/]*/`)

// exportStreams replaces the store's files by exportFile, and closes the store.
func (s *jobStore) exportStreams(t *testing.T) {
	var streams []exportedStream
	for info := range s.client.ListStreams(t.Context()).Info() {
		stream, err := s.client.Stream(t.Context(), info.Config.Name)
		requireNoError(t, err)
		exported := exportedStream{Config: info.Config}
		for consumer := range stream.ListConsumers(t.Context()).Info() {
			if consumer.Config.Durable != "" {
				exported.Consumers = append(exported.Consumers, consumer.Config)
			}
		}
		for sequence := max(info.State.FirstSeq, 1); sequence <= info.State.LastSeq; sequence++ {
			message, err := stream.GetMsg(t.Context(), sequence)
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				continue
			}
			requireNoError(t, err)
			// The other headers come from the server, and name sequence numbers that an import changes.
			maps.DeleteFunc(message.Header, func(name string, _ []string) bool { return name != jetstream.MsgIDHeader })
			data := workerHost.ReplaceAll(message.Data, []byte(`"Worker":"host/`))
			exported.Messages = append(exported.Messages, exportedMessage{message.Subject, message.Header, data})
		}
		streams = append(streams, exported)
	}
	text, err := json.Marshal(streams)
	requireNoError(t, err)
	writeFile(t, exportFile, string(text))
	s.close()
	requireNoError(t, os.RemoveAll(filepath.Join(s.dir, "jetstream")))
}

// importStreams publishes the content of exportFile, and closes the store.
func (s *jobStore) importStreams(t *testing.T) {
	defer s.close()
	var streams []exportedStream
	requireNoError(t, json.Unmarshal([]byte(readFile(t, exportFile)), &streams))
	for _, exported := range streams {
		stream, err := s.client.CreateStream(t.Context(), exported.Config)
		requireNoError(t, err)
		for _, consumer := range exported.Consumers {
			_, err := stream.CreateConsumer(t.Context(), consumer)
			requireNoError(t, err)
		}
		for _, message := range exported.Messages {
			_, err := s.client.PublishMsg(t.Context(), &nats.Msg{Subject: message.Subject, Header: message.Header, Data: message.Data})
			requireNoError(t, err)
		}
	}
}
