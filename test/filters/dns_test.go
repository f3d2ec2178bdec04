package filters_test

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"datastash/internal/testutil/clitest"
)

// startDNSServer serves a few records on loopback, and never responds for silent.test.
func startDNSServer(t *testing.T) (address string, queryCount *atomic.Int64) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	records := map[string]dnsmessage.ResourceBody{
		"till.shop.test. TypeA":           &dnsmessage.AResource{A: [4]byte{192, 0, 2, 7}},
		"six.shop.test. TypeAAAA":         &dnsmessage.AAAAResource{AAAA: [16]byte{0x20, 0x01, 0x0d, 0xb8, 15: 1}},
		"7.2.0.192.in-addr.arpa. TypePTR": &dnsmessage.PTRResource{PTR: dnsmessage.MustNewName("till.shop.test.")},
	}
	queryCount = new(atomic.Int64)
	go func() {
		for buffer := make([]byte, 1500); ; {
			size, sender, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			var message dnsmessage.Message
			if message.Unpack(buffer[:size]) != nil || message.Questions[0].Name.String() == "silent.test." {
				continue
			}
			queryCount.Add(1)
			question := message.Questions[0]
			message.Response, message.RecursionAvailable, message.Additionals = true, true, nil
			if body := records[fmt.Sprint(question.Name, " ", question.Type)]; body != nil {
				message.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: body}}
			}
			response, _ := message.Pack()
			conn.WriteTo(response, sender)
		}
	}()
	return conn.LocalAddr().String(), queryCount
}

func TestDNS(t *testing.T) {
	for _, c := range []struct {
		name, options, input, expected string
		maxQueryCount                  int64
	}{
		{"append", `resolve => "v" nameserver => "SERVER"`, `"till.shop.test"`, "till.shop.test,192.0.2.7 ok", 1},
		{"reverse", `reverse => "v" action => "replace" nameserver => ["SERVER"]`, `["192.0.2.7"]`, "till.shop.test ok", 1},
		{"search domain and IPv6", `resolve => "v" action => "replace" nameserver => { address => "SERVER" search => ["shop.test"] }`, `"six"`, "2001:db8::1 ok", 2},
		{"no record", `resolve => "v" nameserver => "SERVER" failed_cache_ttl => 600`, `"absent.test"`, "absent.test %{tags}", 2},
		{"no address", `reverse => "v" nameserver => "SERVER"`, `"till"`, "till %{tags}", 0},
		{"several values", `resolve => "v" nameserver => "SERVER"`, `["a.test","b.test"]`, "a.test,b.test %{tags}", 0},
		{"hosts file", `resolve => "v" action => "replace" hostsfile => "hosts" nameserver => "SERVER"`, `"Printer"`, "192.0.2.9 ok", 0},
		{"timeout", `resolve => "v" nameserver => "SERVER" timeout => 0.05 max_retries => 0`, `"silent.test"`, "silent.test _dnstimeout", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			const eventCount = 300
			address, queryCount := startDNSServer(t)
			directory, options := t.TempDir(), strings.Replace(c.options, "SERVER", address, 1)
			if !strings.Contains(options, "timeout") {
				options += " timeout => 30"
			}
			clitest.Write(t, directory, "hosts", "192.0.2.9 printer.lan printer # office\n")
			result := clitest.Run(t, directory, strings.Repeat(`{"v":`+c.input+"}\n", eventCount), "-e", `input { stdin { codec => json_lines } }
				filter { dns { `+options+` add_tag => "ok" } } output { stdout { codec => line { format => "%{v} %{tags}" } } }`)
			if result.Stdout != strings.Repeat(c.expected+"\n", eventCount) || queryCount.Load() > c.maxQueryCount {
				t.Errorf("after %d queries, expected %q, actual %.100q\n%s", queryCount.Load(), c.expected, result.Stdout, result.Stderr)
			}
		})
	}
}
