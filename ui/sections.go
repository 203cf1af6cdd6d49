package ui

import (
	"strings"

	"github.com/regent/regent/services/api"
)

// section is an entry of the navigation.
type section struct {
	Group, Name, Path string
	Role              api.Access
	Tables            string // a commit to one of these refreshes its pages at once
	Icon              string // an SVG path, 16 units square
}

var sections = []section{
	{"", "Overview", "/", api.Viewer, "machines sessions schedules sites backups", "M2.5 2.5h4.5v6H2.5zM9.5 2.5h4v3.5h-4zM9.5 8.5h4v5h-4zM2.5 11H7v2.5H2.5z"},
	{"", "Inbox", "/inbox", api.Viewer, "", "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.7h3l1-1.7H14"},
	{"Run", "Sessions", "/sessions", api.Viewer, "sessions agent_messages", "M2 3h12v10H2zM4.7 6l2 2-2 2M8.5 10h2.7"},
	{"Run", "Schedules", "/schedules", api.Viewer, "schedules schedule_runs", "M8 2a6 6 0 100 12A6 6 0 008 2zM8 5v3l2 1.5"},
	{"Run", "Projects", "/projects", api.Viewer, "projects repositories", "M2 3.5h4L7.5 5H14v7.5H2z"},
	{"Run", "Machines", "/machines", api.Viewer, "machines", "M2 3h12v7.5H2zM5.5 13.5h5M8 10.5v3"},
	{"Publish", "Sites", "/sites", api.Viewer, "sites", "M8 2a6 6 0 100 12A6 6 0 008 2zM2 8h12M8 2c-3.3 3-3.3 9 0 12 3.3-3 3.3-9 0-12"},
	{"Publish", "DNS", "/dns", api.Viewer, "dns_zones dns_records", "M3 4h8.5l2 2.25-2 2.25H3zM7.5 2v2M7.5 8.5V14"},
	{"Publish", "Certificates", "/certificates", api.Viewer, "sites", "M8 2l5 2v4c0 3-2.3 5-5 6-2.7-1-5-3-5-6V4zM6 8l1.5 1.5L10 6.5"},
	{"Manage", "Cluster", "/cluster", api.Viewer, "leader_changes machines", "M6 2h4v4H6zM1.5 10h4v4h-4zM10.5 10h4v4h-4zM7 6l-3 4M9 6l3 4M5.5 12h5"},
	{"Manage", "Backups", "/backups", api.Owner, "backups backup_targets", "M2 3h12v3H2zM3 6v7h10V6M6.5 8.7h3"},
	{"Manage", "Secrets", "/secrets", api.Owner, "secrets", "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 015 0v2"},
	{"Manage", "People", "/people", api.Owner, "people tokens", "M8 2.5a2.5 2.5 0 100 5 2.5 2.5 0 000-5zM3 13.5c.5-4.7 9.5-4.7 10 0"},
	{"Manage", "Webhooks", "/webhooks", api.Owner, "webhooks webhook_deliveries", "M14 2L2 7l4.5 2.5L9 14zM6.5 9.5L14 2"},
	{"Manage", "Audit", "/audit", api.Owner, "", "M3.5 2h9v12h-9zM6 5.5h4M6 8h4M6 10.5h2"},
}

// sectionOf returns the section that an address lies in, if there is one.
func sectionOf(address string) section {
	address, _, _ = strings.Cut(address, "?")
	return find(sections, func(s section) bool { return address == s.Path || strings.HasPrefix(address, s.Path+"/") })
}
