// Package kafka_test runs the kafka plugins against kfake, since no broker is packaged for CI.
package kafka_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

const printMessages = `output { stdout { codec => line { format => "%{message}" } } }`

// cluster has the topic "orders".
type cluster struct {
	*kfake.Cluster
	t *testing.T
	// options are those that each plugin needs.
	options string
}

func startCluster(t *testing.T, partitionCount int32, options ...kfake.Opt) *cluster {
	t.Parallel()
	fake, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(partitionCount, "orders"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	return &cluster{fake, t, fmt.Sprintf("bootstrap_servers => %q", fake.ListenAddrs()[0])}
}

func (c *cluster) run(expectedStatus int, stdin string, args ...string) clitest.Result {
	c.t.Helper()
	result := clitest.Run(c.t, c.t.TempDir(), stdin, args...)
	if result.Status != expectedStatus {
		c.t.Fatalf("status %d, expected %d:\n%s", result.Status, expectedStatus, result.Stderr)
	}
	return result
}

func (c *cluster) produceLines(lines string) {
	c.t.Helper()
	c.run(0, lines, "-e", `input { stdin {} } output { kafka { `+c.options+` topic_id => orders message_key => "%{message}" codec => plain { format => "%{message}" } } }`)
}

func (c *cluster) buildInput(options string) string {
	return `input { kafka { ` + c.options + ` topics => orders ` + options + ` } } `
}

func (c *cluster) consumeLines(options string) string {
	c.t.Helper()
	return c.run(0, "", "--once", "-e", c.buildInput(options)+printMessages).Stdout
}

func (c *cluster) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.ListenAddrs()...))...)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(client.Close)
	return client
}

func buildLines(first, end int) string {
	var lines strings.Builder
	for number := first; number < end; number++ {
		lines.WriteString(strconv.Itoa(number) + "\n")
	}
	return lines.String()
}

func assertSameLines(t *testing.T, actual, expected string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(strings.Lines(actual)), slices.Sorted(strings.Lines(expected))) {
		t.Errorf("actual %d lines %.200q, expected %d lines %.200q", strings.Count(actual, "\n"), actual, strings.Count(expected, "\n"), expected)
	}
}

func assertContains(t *testing.T, text, expected string) {
	t.Helper()
	if !strings.Contains(text, expected) {
		t.Errorf("%q is missing from:\n%s", expected, text)
	}
}

func TestEachRunReadsOnlyNewRecords(t *testing.T) {
	c := startCluster(t, 3)
	c.produceLines(buildLines(0, 5000))
	assertSameLines(t, c.consumeLines(`auto_offset_reset => earliest`), buildLines(0, 5000))
	assertSameLines(t, c.consumeLines(`auto_offset_reset => earliest`), "")
	c.produceLines("new\n")
	assertSameLines(t, c.consumeLines(`topics_pattern => "ord.*"`), "new\n")
}

func TestLatestRemembersWhereItStarted(t *testing.T) {
	c := startCluster(t, 2)
	c.produceLines("old\n")
	assertContains(t, c.run(1, "", "--once", "-e", c.buildInput(`auto_offset_reset => none`)+printMessages).Stderr, "has no valid offset")
	assertSameLines(t, c.consumeLines(""), "")
	c.produceLines(buildLines(0, 10))
	assertSameLines(t, c.consumeLines(""), buildLines(0, 10))
}

func TestFailedDeliveryCommitsNothing(t *testing.T) {
	c := startCluster(t, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer server.Close()
	c.produceLines(buildLines(0, 10))
	c.run(1, "", "--once", "-e", c.buildInput(`auto_offset_reset => earliest`)+`output { http { url => "`+server.URL+`" http_method => post } }`)
	assertSameLines(t, c.consumeLines(""), buildLines(0, 10))
}

func TestRebalanceNeitherSkipsNorRepeats(t *testing.T) {
	clitest.SkipIfShort(t, "waits for rebalances")
	c := startCluster(t, 4)
	const lineCount = 2000
	c.produceLines(buildLines(0, lineCount))
	// The filter keeps deliveries in flight, and only a revocation commits.
	config := c.buildInput(`auto_offset_reset => earliest heartbeat_interval_ms => 100 max_poll_records => 20 auto_commit_interval_ms => 600000`) +
		`filter { sleep { time => 0.002 } }` + printMessages
	first := clitest.Start(t, t.TempDir(), "-e", config)
	clitest.Await(t, "the first member's output", func() bool { return first.Stdout.String() != "" })
	second := clitest.Start(t, t.TempDir(), "-e", config)
	admin := kadm.NewClient(c.newClient())
	clitest.Await(t, "two members", func() bool {
		groups, _ := admin.DescribeGroups(t.Context(), "logstash")
		return groups["logstash"].State == "Stable" && len(groups["logstash"].Members) == 2
	})
	firstLines := first.Stop(os.Interrupt).Stdout
	c.produceLines(buildLines(lineCount, lineCount+20))
	clitest.Await(t, "all lines", func() bool { return strings.Count(firstLines+second.Stdout.String(), "\n") >= lineCount+20 })
	assertSameLines(t, firstLines+second.Stop(os.Interrupt).Stdout, buildLines(0, lineCount+20))
	assertSameLines(t, c.consumeLines(""), "")
}

func TestReadCommittedSkipsAbortedTransactions(t *testing.T) {
	c := startCluster(t, 1)
	client := c.newClient(kgo.TransactionalID("test"), kgo.DefaultProduceTopic("orders"))
	for _, value := range []string{"first", "aborted", "last"} {
		errBegin := client.BeginTransaction()
		errProduce := client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr()
		if err := client.EndTransaction(t.Context(), value != "aborted"); err != nil || errBegin != nil || errProduce != nil {
			t.Fatal(errBegin, errProduce, err)
		}
	}
	assertSameLines(t, c.consumeLines(`auto_offset_reset => earliest isolation_level => read_committed`), "first\nlast\n")
}

func TestKeysHeadersAndMetadata(t *testing.T) {
	c := startCluster(t, 1)
	result := c.run(3, `{"id":"a","n":1}`+"\n"+`{"n":2}`+"\n"+`{"id":"b","n":3,"large":"`+strings.Repeat("x", 3000)+`"}`+"\n"+`{"id":"c","n":4}`+"\n", "-e",
		`input { stdin { codec => json_lines } } output { kafka { `+c.options+` topic_id => orders codec => json_lines compression_type => zstd
			message_key => "%{id}" message_headers => { "number" => "%{n}" } max_request_size => 2000 } }`)
	assertContains(t, result.Stderr, "which message_key needs")
	assertContains(t, result.Stderr, "MESSAGE_TOO_LARGE")
	result = c.run(0, "", "--once", "-e", c.buildInput(`auto_offset_reset => earliest codec => json_lines decorate_events => extended`)+
		`output { stdout { codec => line { format => "%{n} %{[@metadata][kafka][topic]} %{[@metadata][kafka][offset]} %{[@metadata][kafka][key]} %{[@metadata][kafka][headers][number]}" } } }`)
	assertSameLines(t, result.Stdout, "1 orders 0 a 1\n4 orders 1 c 4\n")
}

func TestProducerRetriesIdempotently(t *testing.T) {
	c := startCluster(t, 1)
	var producerID atomic.Int64
	producerID.Store(-1)
	c.ControlKey(int16(kmsg.Produce), func(generic kmsg.Request) (kmsg.Response, error, bool) {
		var batch kmsg.RecordBatch
		if batch.ReadFrom(generic.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records) == nil {
			producerID.Store(batch.ProducerID)
		}
		return nil, kerr.NetworkException, true // closes the connection
	})
	c.produceLines(buildLines(0, 3000))
	if actual := c.consumeLines(`auto_offset_reset => earliest`); actual != buildLines(0, 3000) || producerID.Load() < 0 {
		t.Errorf("producer id %d, %d lines; expected an id and 3000 lines in order", producerID.Load(), strings.Count(actual, "\n"))
	}
}

func TestTLSAndSASL(t *testing.T) {
	server := httptest.NewTLSServer(nil) // only for its certificate
	server.Close()
	c := startCluster(t, 1, kfake.TLS(&tls.Config{Certificates: server.TLS.Certificates}), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "ann", "S3CRET"))
	directory := t.TempDir()
	clitest.Write(t, directory, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	c.options += ` security_protocol => SASL_SSL sasl_mechanism => "SCRAM-SHA-512" sasl_jaas_config => "ScramLoginModule required username='ann' password='S3CRET';"`
	assertContains(t, c.run(1, "", "--once", "-e", c.buildInput("")+printMessages).Stderr, "certificate")

	c.options += ` ssl_truststore_type => PEM ssl_truststore_location => "` + directory + `/ca.pem"`
	c.produceLines("a\n")
	assertSameLines(t, c.consumeLines(`auto_offset_reset => earliest`), "a\n")

	c.options = strings.Replace(c.options, "S3CRET", "S3CRET2", 1)
	for _, options := range []string{`give_up_after => 1`, `no_such_option => 1`} {
		if stderr := c.run(1, "", "--once", "-e", c.buildInput(options)+printMessages).Stderr; strings.Contains(stderr, "S3CRET") {
			t.Errorf("the password is in:\n%s", stderr)
		}
	}
}

func TestFiniteRunReportsMissingTopicAndBroker(t *testing.T) {
	c := startCluster(t, 1)
	assertContains(t, c.run(1, "", "--once", "-e", `input { kafka { `+c.options+` topics => absent } }`+printMessages).Stderr, `"absent" does not exist`)
	assertContains(t, c.run(1, "a\n", "-e", `output { kafka { `+c.options+` topic_id => absent } }`).Stderr, "UNKNOWN_TOPIC")
	c.Close()
	assertContains(t, c.run(1, "a\n", "-e", `output { kafka { `+c.options+` topic_id => orders give_up_after => 0.2 } }`).Stderr, "check bootstrap_servers")
}

func TestRejectedRecordReplaysWithItsMetadata(t *testing.T) {
	c := startCluster(t, 1)
	c.produceLines("a,1\n")
	directory := t.TempDir()
	result := clitest.Run(t, directory, "", "--once", "-e", c.buildInput(`auto_offset_reset => earliest decorate_events => basic codec => csv { columns => ["id", "n"] }`)+
		`output { kafka { `+c.options+` topic_id => "%{absent}" } }`)
	paths, _ := filepath.Glob(filepath.Join(directory, ".state", "*", "rejects", "*"))
	if result.Status != 3 || len(paths) != 1 {
		t.Fatalf("rejects files %q after %+v", paths, result)
	}
	result = c.run(0, "", "--once", "-e", `input { dead_letter_queue { path => "`+paths[0]+`" } }
		output { stdout { codec => line { format => "%{id} %{n} %{[@metadata][kafka][key]}" } } }`)
	assertSameLines(t, result.Stdout, "a 1 a,1\n")
}

func TestSignalEndsRunDuringOutage(t *testing.T) {
	clitest.SkipIfShort(t, "waits for a timeout")
	c := startCluster(t, 1)
	c.produceLines("a\n")
	process := clitest.Start(t, t.TempDir(), "-e", c.buildInput(`auto_offset_reset => earliest auto_commit_interval_ms => 600000`)+printMessages)
	clitest.Await(t, "the record", func() bool { return process.Stdout.String() != "" })
	c.Close()
	assertContains(t, process.Stop(os.Interrupt).Stderr, "will be read again")
}
