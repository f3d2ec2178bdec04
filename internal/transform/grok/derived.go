package grok

// The imported ECS set lacks Nagios and Bacula, so their ECS definitions derive from the legacy ones.

func adaptLegacyToECS(name, definition string) string {
	return adaptECS("", edit(edit(adaptLegacy(name, definition), derivedEdits[name]), derivedRenames))
}

// derivedEdits add captures to single definitions, before derivedRenames apply.
var derivedEdits = map[string][]string{
	"NAGIOS_EC_LINE_SCHEDULE_HOST_DOWNTIME": {":author}", ":user.name}", ":comment}", ":nagios_comment}"},

	"BACULA_TIMESTAMP":              {`%{MONTH}`, `%{MONTH}(?:-%{YEAR})?`},
	"BACULA_HOST":                   {`[a-zA-Z0-9-]+`, `%{HOSTNAME}`},
	"BACULA_LOG_MAX_CAPACITY":       {"CAPACITY}", "CAPACITY:bacula.volume.max_capacity}"},
	"BACULA_LOG_NEW_LABEL":          {" on device", " on (?:file )?device"},
	"BACULA_LOG_NOOPENDIR":          {"%{DATA}", `"?%{DATA:file.path}"?`},
	"BACULA_LOG_NOSTAT":             {"%{DATA}", "%{DATA:file.path}"},
	"BACULA_LOG_ALL_RECORDS_PRUNED": {"All records", ".*?All records"},
	"BACULA_LOG_VOLUME_PREVWRITTEN": {`\"`, `"?`},
	"BACULA_LOG_READYAPPEND":        {"%{INT}", "%{INT:bacula.volume.size:int}"},
	"BACULA_LOG_CANCELLING":         {"%{INT}", "%{INT:bacula.job.other_id}"},
	"BACULA_LOG_MARKCANCEL":         {"%{INT}", "%{INT:bacula.job.id}"},
	"BACULA_LOG_NO_AUTH":            {"%{DATA}", `"?%{IPORHOST:client.address}(?::%{POSINT:client.port:int})?"?`},
	"BACULA_LOGLINE":                {")?: ", ")?:? "},
}

var derivedRenames = []string{
	":nagios_epoch}", ":timestamp}",
	":nagios_message}", ":message}",
	":nagios_hostname}", ":host.hostname}",
	":nagios_service}", ":service.name}",
	":nagios_state}", ":service.state}",
	":nagios_notifyname}", ":user.name}",
	":nagios_contact}", ":nagios_notification_command}",
	":nagios_statetype}", ":nagios_state_type}",
	":nagios_statelevel}", ":nagios_state_type}",
	"DATA:nagios_statecode}", "INT:nagios_attempt:int}",
	"NUMBER:nagios_attempt}", "INT:nagios_attempt:int}",
	":nagios_unknown1}", ":nagios_period_from:int}",
	":nagios_unknown2}", ":nagios_period_to:int}",
	":nagios_duration}", ":nagios_duration:int}",
	":nagios_", ":nagios.log.",

	":bts}", ":timestamp}",
	":hostname}", ":host.hostname}",
	":jobid}", ":bacula.job.id}",
	":job}", ":bacula.job.name}",
	":duplicate}", ":bacula.job.other_id}",
	":elapsed}", ":bacula.job.elapsed_time}",
	":runjob}", ":bacula.job.client_run_before_command}",
	":client}", ":bacula.client.name}",
	":volume}", ":bacula.volume.name}",
	":device}", ":bacula.volume.device}",
	"BACULA_DEVICE}", "BACULA_DEVICE:bacula.volume.device}",
	"BACULA_DEVICEPATH}", "BACULA_DEVICEPATH:bacula.volume.path}",
	"Bytes=%{BACULA_CAPACITY}", "Bytes=%{BACULA_CAPACITY:bacula.volume.bytes}",
	"Blocks=%{BACULA_CAPACITY}", "Blocks=%{BACULA_CAPACITY:bacula.volume.blocks}",
	"%{MONTHDAY}-%{MONTH}-%{YEAR} %{HOUR}:%{MINUTE}", "%{BACULA_TIMESTAMP:bacula.timestamp}",
	"%{HOSTNAME}:%{POSINT}", "%{IPORHOST:client.address}:%{POSINT:client.port:int}",
	"(?<berror>%{GREEDYDATA})", "%{GREEDYDATA:berror}",
	":berror}", ":error.message}",
	"Fatal error", "Fatal [eE]rror",
}
