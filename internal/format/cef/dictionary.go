package cef

import (
	"cmp"
	"fmt"
	"strings"

	"datastash/event"
)

// The tables have a line for each standard extension: its short key or "-", its
// full name, and its ECS field with dots. A field that ends in "!" holds a time.

// endpointExtensions exist for source and destination. In a key, "?" is the side's initial.
const endpointExtensions = `?host HostName ?.domain
?mac MacAddress ?.mac
?ntdom NtDomain ?.registered_domain
- DnsDomain ?.registered_domain
?pt Port ?.port
?pid ProcessId ?.process.pid
?proc ProcessName ?.process.name
?uid UserId ?.user.id
?user UserName ?.user.name
?priv UserPrivileges ?.user.group.name
?lat GeoLatitude ?.geo.location.lat
?long GeoLongitude ?.geo.location.lon
- ServiceName ?.service.name
- TranslatedAddress ?.nat.ip
- TranslatedPort ?.nat.port
`

// zoneExtensions exist for source, destination, agent and device.
const zoneExtensions = `- ZoneExternalID ?.zone.external_id
- ZoneURI ?.zone.uri
- TranslatedZoneExternalID ?.translated_zone.external_id
- TranslatedZoneURI ?.translated_zone.uri
`

// fileExtensions exist for file and oldFile.
const fileExtensions = `- Hash ?.hash
- Id ?.inode
- ModificationTime ?.mtime!
- Path ?.path
- Permission ?.group
- Type ?.extension
`

// otherExtensions have "?" for the device option.
const otherExtensions = `src sourceAddress source.ip
dst destinationAddress destination.ip
in bytesIn source.bytes
out bytesOut destination.bytes
app applicationProtocol network.protocol
proto transportProtocol network.transport
- deviceDirection network.direction
msg message message
act deviceAction event.action
outcome eventOutcome event.outcome
reason Reason event.reason
- eventId event.id
- rawEvent event.original
rt deviceReceiptTime @timestamp!
art agentReceiptTime event.created!
mrt managerReceiptTime event.ingested!
start startTime event.start!
end endTime event.end!
dtz deviceTimeZone event.timezone
dvc deviceAddress ?.ip
dvcmac deviceMacAddress ?.mac
- deviceDnsDomain ?.registered_domain
dvcpid deviceProcessId process.pid
- deviceProcessName process.name
- deviceInboundInterface observer.ingress.interface.name
- deviceOutboundInterface observer.egress.interface.name
- deviceVersion observer.version
- deviceTranslatedAddress host.nat.ip
- deviceFacility log.syslog.facility.code
- deviceNtDomain cef.nt_domain
- devicePayloadId cef.payload_id
cat deviceEventCategory cef.category
catdt categoryDeviceType cef.device_type
cnt baseEventCount cef.base_event_count
- externalId cef.external_id
- type cef.type
agt agentAddress agent.ip
ahost agentHostName agent.name
aid agentId agent.id
amac agentMacAddress agent.mac
at agentType agent.type
av agentVersion agent.version
atz agentTimeZone cef.agent.timezone
- agentNtDomain cef.agent.registered_domain
- agentDnsDomain cef.agent.registered_domain
- agentTranslatedAddress cef.agent.nat.ip
- customerExternalID organization.id
- customerURI organization.name
fname fileName file.name
fsize fileSize file.size
- fileCreateTime file.created
- oldFileName cef.old_file.name
- oldFileSize cef.old_file.size
- oldFileCreateTime cef.old_file.created!
request requestUrl url.original
- requestMethod http.request.method
- requestContext http.request.referrer
- requestClientApplication user_agent.original
- requestCookies cef.request.cookies
`

const customExtensionCount = 15

// Field is where an extension's value goes.
type Field struct {
	Path   *event.Path
	IsTime bool
}

type extension struct {
	Field
	key, name string
}

// Dictionary maps the standard extensions to fields and back. It is safe for concurrent use.
type Dictionary struct {
	isECS bool
	// byKey has short keys and full names; byField has full names and field references.
	byKey, byField map[string]*extension
}

// NewDictionary returns full names as fields, or ECS names with the device under the field device.
func NewDictionary(isECS bool, device string) *Dictionary {
	d := &Dictionary{isECS, map[string]*extension{}, map[string]*extension{}}
	for _, side := range []string{"source", "destination"} {
		d.addTable(endpointExtensions, side, side)
		d.addTable(zoneExtensions, side, "cef."+side)
	}
	d.addTable(zoneExtensions, "agent", "cef.agent")
	d.addTable(zoneExtensions, "device", "cef")
	d.addTable(fileExtensions, "file", "file")
	d.addTable(fileExtensions, "oldFile", "cef.old_file")
	d.addTable(otherExtensions, "", device)
	if device == "host" {
		d.addTable("dvchost HostName ?.name\n- ExternalId ?.id", "device", device)
	} else {
		d.addTable("dvchost HostName ?.hostname\n- ExternalId ?.name", "device", device)
	}
	for _, custom := range [][3]string{{"cs", "String", "string"}, {"cn", "Number", "number"}, {"cfp", "FloatingPoint", "floating_point"}, {"c6a", "IPv6Address", "ipv6_address"}} {
		for number := 1; number <= customExtensionCount; number++ {
			table := fmt.Sprintf("%[1]s%[3]d %[2]s%[3]d ?.value\n%[1]s%[3]dLabel %[2]s%[3]dLabel ?.label", custom[0], custom[1], number)
			d.addTable(table, "deviceCustom", fmt.Sprintf("cef.device_custom_%s_%d", custom[2], number))
		}
	}
	return d
}

func (d *Dictionary) addTable(table, namePrefix, parentField string) {
	for line := range strings.Lines(table) {
		columns := strings.Fields(line)
		x := &extension{key: strings.Replace(columns[0], "?", parentField[:1], 1), name: namePrefix + columns[1]}
		if x.key == "-" {
			x.key = x.name
		}
		if x.Path = event.PathOf(x.name); d.isECS {
			field, isTime := strings.CutSuffix(strings.Replace(columns[2], "?", parentField, 1), "!")
			x.Field = Field{event.PathOf(strings.Split(field, ".")...), isTime}
		}
		d.byKey[x.key], d.byKey[x.name] = x, x
		d.byField[x.name], d.byField[joinNames(x.Path)] = x, x
	}
}

func joinNames(path *event.Path) string { return strings.Join(path.Names(), "][") }

// FindField returns the field of an extension. An unknown key is its own field, and name[0] is [name][0].
func (d *Dictionary) FindField(b *event.Batch, key string) Field {
	if x := d.byKey[key]; x != nil {
		return x.Field
	}
	if name, index, hasIndex := strings.Cut(key, "["); hasIndex {
		key = "[" + name + "][" + index
	}
	return Field{Path: b.Path(key)}
}

// FindKey returns the key under which field is written: a standard extension's
// full name or short key, and otherwise the letters and digits of field.
func (d *Dictionary) FindKey(field *event.Path, isShort bool) string {
	x := cmp.Or(d.byField[joinNames(field)], &extension{})
	if x.key != "" && isShort {
		return x.key
	}
	return cmp.Or(x.name, strings.Map(func(r rune) rune {
		if 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, field.String()))
}
