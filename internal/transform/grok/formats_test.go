package grok

import (
	"slices"
	"strings"
	"testing"
)

func TestEveryDefinitionCompiles(t *testing.T) {
	for _, isECS := range []bool{false, true} {
		library := NewLibrary(isECS)
		for _, name := range library.Names() {
			if _, err := library.Compile("%{"+name+"}", Options{}); err != nil {
				t.Errorf("%s, ECS %v: %v", name, isECS, err)
			}
		}
	}
}

func TestDerivedEditsApply(t *testing.T) {
	library := NewLibrary(false)
	for name, pairs := range derivedEdits {
		definition, _ := library.Lookup(name)
		for pair := range slices.Chunk(pairs, 2) {
			if !strings.Contains(definition, pair[0]) {
				t.Errorf("%s does not contain %s", name, pair[0])
			}
		}
	}
}

func TestReferenceSyntax(t *testing.T) {
	for _, c := range []struct{ pattern, text, expected string }{
		{`^%{INT } %{WORD:unit, or so}`, "12 kg", "unit:kg"},
		{`%{INT:count:int }`, "12", "count:12"},
		{`%{INT: count}`, "12", ""},
		{`%{WORD:[first name]} %{WORD:größe}`, "Ann XL", "first name:Ann,größe:XL"},
		{`%{SHELF:from=[A-Z]\d{2}} %{SHELF:to}`, "B12 C345", "from:B12,to:C34"},
		{`%{PAIR:pair=%{INT:left}\}%{INT}}`, "1}2", "pair:1}2,left:1"},
		{`(?<signs>%{2,3})`, "%%%%", "signs:%%%"},
	} {
		if actual := captured(mustCompile(t, NewLibrary(false), c.pattern), c.text); actual != c.expected {
			t.Errorf("%s: actual %s, expected %s", c.pattern, actual, c.expected)
		}
	}
}

func TestApplicationFormats(t *testing.T) {
	const packet = "SRC=192.0.2.1 DST=192.0.2.2 LEN=52 TOS=0x00 PREC=0x00 TTL=60 ID=77 DF PROTO=TCP SPT=4000 DPT=22 WINDOW=1024 RES=0x00 SYN URGP=0"
	const connection = "17.5 Cx1 192.0.2.1 4000 192.0.2.2 53 "
	tabulate := func(text string) string { return strings.ReplaceAll(text, " ", "\t") }
	for _, c := range []struct {
		name     string
		isECS    bool
		text     string
		expected string
	}{
		{"NAGIOSLOGLINE", false, "[17] TIMEPERIOD TRANSITION: nights;-1;1", "nagios_service:nights,nagios_unknown1:-1,nagios_unknown2:1"},
		{"NAGIOSLOGLINE", true, "[17] SERVICE ALERT: till;disk;CRITICAL;HARD;3;full",
			"timestamp:17,nagios:{log:{type:SERVICE ALERT,state_type:HARD,attempt:3}},host:{hostname:till},service:{name:disk,state:CRITICAL},message:full"},
		{"NAGIOSLOGLINE", true, "[17] HOST NOTIFICATION: ann;till;DOWN;mail;no ping", "notification_command:mail}},user:{name:ann},host:{hostname:till},service:{state:DOWN}"},
		{"BACULA_LOGLINE", false, "03-Feb 04:05 till-dir: No Jobs found to prune.", "bts:03-Feb 04:05,hostname:till-dir"},
		{"BACULA_LOG", true, `03-Feb 04:05 till.lan JobId 8: End of medium on Volume "W7" Bytes=1,024 Blocks=16 at 03-Feb-2024 04:05.`,
			"host:{hostname:till.lan},bacula:{job:{id:8},volume:{name:W7,bytes:1,024,blocks:16},timestamp:03-Feb-2024 04:05}"},
		{"BACULA_LOG_FATAL_CONN", true, "Fatal Error: bsock.c:133 Unable to connect to Client: till on till.lan:9102. ERR=refused",
			"bacula:{client:{name:till}},client:{address:till.lan,port:9102},error:{message:refused}"},
		{"EXIM", false, `2024-02-03 04:05:06 [77] 1aBcDe-0001Fg-Hi <= ann@b.example H=(mx) [192.0.2.1]:25 X=TLS S=5 for cy@d.example`,
			"pid:77,exim_msgid:1aBcDe-0001Fg-Hi,exim_flags:<=,exim_sender_email:ann@b.example,"},
		{"EXIM", false, `2024-02-03 04:05:06 1aBcDe-0001Fg-Hi <= ann@b.example H=mx [192.0.2.1]:25 X=TLS S=5 for cy@d.example`,
			"remote_hostname:mx,remote_host:192.0.2.1,remote_port:25,exim_msg_size:5,exim_recipient_email:cy@d.example"},
		{"SFW2", false, "Feb 13 04:05:06 gate kernel: [12.5] SFW2-INext-DROP-DEFLT IN=eth0 OUT= MAC= " + packet,
			"nf_action:DROP-DEFLT,nf_in_interface:eth0,nf_src_ip:192.0.2.1,nf_dst_ip:192.0.2.2,nf_protocol:TCP,nf_src_port:4000,nf_dst_port:22"},
		{"SHOREWALL", false, "Feb 13 04:05:06 gate kernel: Shorewall:a2b:DROP:IN=eth0 OUT=eth1 " + packet, "nf_in_interface:eth0,nf_out_interface:eth1,nf_src_ip:192.0.2.1"},
		{"SFW2", true, "Feb 13 04:05:06 gate kernel: SFW2-INext-ACC IN=eth0 OUT= MAC= " + packet, "id:77,fragment_flags:DF"},
		{"CISCOFW602303_602304", true, "IPSEC: An inbound LAN SA (SPI= 0x1F) between 192.0.2.1 and 192.0.2.2 (user= ann) has been created", "spi:0x1F},"},
		{"ZEEK_DNS", true, tabulate(connection + "udp 7 0.5 a.example 1 C_INTERNET 1 A 0 NOERROR F F T T 0 192.0.2.9 60.0 F"),
			"dns:{id:7,question:{name:a.example,type:A},response_code:NOERROR}"},
		{"ZEEK_HTTP", true, tabulate(connection + "1 GET a.example / - 1.1 curl - 0 39 200 OK - - (empty) - - - - - - F1 - text/plain"),
			"http:{request:{method:GET,body:{bytes:0}},version:1.1,response:{body:{bytes:39},status_code:200,mime_type:text/plain}}"},
		{"ZEEK_FILES", true, tabulate("17.5 F1 192.0.2.1,192.0.2.3 192.0.2.2 Cx1 HTTP 0 MD5 text/plain - 0.0 - F 39 39 0 0 F - ab - - - T 9"),
			"extracted_cutoff:T,extracted_size:9}},server:{ip:192.0.2.1},client:{ip:192.0.2.2},file:{mime_type:text/plain,size:39,hash:{md5:ab}}"},
	} {
		if actual := captured(mustCompile(t, NewLibrary(c.isECS), "%{"+c.name+"}"), c.text); !strings.Contains(actual, c.expected) {
			t.Errorf("%s, ECS %v:\nactual   %s\nexpected %s", c.name, c.isECS, actual, c.expected)
		}
	}
}
