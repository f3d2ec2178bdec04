package grok

import (
	"strings"
	"sync"
)

// zeekDefinitions read Zeek's tab-separated logs, with dotted field names. No imported set has them.
var zeekDefinitions = sync.OnceValue(func() map[string]string {
	const connection = `%{NUMBER:timestamp}\t%{NOTSPACE:zeek.session_id}\t%{IP:source.ip}\t%{INT:source.port:int}\t%{IP:destination.ip}\t%{INT:destination.port:int}`
	hosts := func(first, all string) string {
		return `-|%{IP:` + first + `}|(?P<zeek___files___` + all + `>%{IP:` + first + `}(?:[\s,]%{IP})+)`
	}
	return map[string]string{
		"ZEEK_BOOL": `[TF]`,
		"ZEEK_DATA": `[^\t]+`,
		"ZEEK_CONN": connection +
			buildZeekColumns("zeek.connection", `network.transport network.protocol .duration:float .orig_bytes:int .resp_bytes:int .state .local_orig:bool
				.local_resp:bool .missed_bytes:int .history source.packets:int source.bytes:int destination.packets:int destination.bytes:int .tunnel_parents`) +
			`(?:\t(?:-|%{COMMONMAC:source.mac})\t(?:-|%{COMMONMAC:destination.mac}))?`,
		"ZEEK_DNS": connection +
			buildZeekColumns("zeek.dns", `network.transport dns.id:int .rtt:float dns.question.name .qclass:int .qclass_name .qtype:int dns.question.type
				.rcode:int dns.response_code .AA:bool .TC:bool .RD:bool .RA:bool .Z:int .answers .TTLs .rejected:bool`),
		"ZEEK_HTTP": connection +
			buildZeekColumns("zeek.http", `.trans_depth:int http.request.method url.domain url.original http.request.referrer http.version user_agent.original
				.origin http.request.body.bytes:int http.response.body.bytes:int http.response.status_code:int .status_msg .info_code:int .info_msg`) +
			`\t(?:\(empty\)|%{ZEEK_DATA:zeek.http.tags})` +
			buildZeekColumns("zeek.http", `url.username url.password .proxied .orig_fuids .orig_filenames http.request.mime_type .resp_fuids .resp_filenames
				http.response.mime_type`),
		"ZEEK_FILES_TX_HOSTS": hosts("server.ip", "tx_hosts"),
		"ZEEK_FILES_RX_HOSTS": hosts("client.ip", "rx_hosts"),
		"ZEEK_FILES": `%{NUMBER:timestamp}\t%{NOTSPACE:zeek.files.fuid}\t%{ZEEK_FILES_TX_HOSTS}\t%{ZEEK_FILES_RX_HOSTS}` +
			buildZeekColumns("zeek.files", `.session_ids .source .depth:int .analyzers file.mime_type file.name .duration:float .local_orig .is_orig:bool
				.seen_bytes:int file.size:int .missing_bytes:int .overflow_bytes:int .timedout:bool .parent_fuid file.hash.md5 file.hash.sha1 file.hash.sha256 .extracted`) +
			`(?:` + buildZeekColumns("zeek.files", `.extracted_cutoff:bool .extracted_size:int`) + `)?`,
	}
})

// buildZeekColumns matches a tab and then "-" or a value for each field[:type] in
// fields. A field that starts with a dot is beneath parent.
func buildZeekColumns(parent, fields string) string {
	references := map[string]string{"": "ZEEK_DATA:?", "bool": "ZEEK_BOOL:?", "int": "INT:?:int", "float": "NUMBER:?:float"}
	var pattern strings.Builder
	for column := range strings.FieldsSeq(fields) {
		field, valueType, _ := strings.Cut(column, ":")
		if field[0] == '.' {
			field = parent + field
		}
		pattern.WriteString(`\t` + orDash("%{"+strings.Replace(references[valueType], "?", field, 1)+"}"))
	}
	return pattern.String()
}
