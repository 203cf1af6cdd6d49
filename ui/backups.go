package ui

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/regent/regent/services/api"
)

// These are the API's forms of what ops/backup keeps, which may not be imported here.
type (
	backupTarget struct {
		Address      string     `json:"address"`
		EverySeconds int        `json:"every_seconds"`
		KeepHourly   int        `json:"keep_hourly"`
		KeepDaily    int        `json:"keep_daily"`
		KeepMonthly  int        `json:"keep_monthly"`
		LastGood     *time.Time `json:"last_good"`
		LastFailure  *time.Time `json:"last_failure"`
	}
	backup struct {
		ID          string    `json:"id"`
		Target      string    `json:"target"`
		State       string    `json:"state"`
		Bytes       uint64    `json:"bytes"`
		Error       string    `json:"error"`
		RequestedAt time.Time `json:"requested_at"`
	}
	recoveryKit struct {
		Cluster   string     `json:"cluster"`
		Signer    []byte     `json:"signer"`
		CreatedAt *time.Time `json:"created_at"`
	}
)

func (t backupTarget) trouble() string {
	switch {
	case t.LastFailure != nil && t.LastFailure.After(orZero(t.LastGood)):
		return "last try failed"
	case t.LastGood == nil:
		return "no backup yet"
	case t.EverySeconds > 0 && time.Since(*t.LastGood) > 2*time.Duration(t.EverySeconds)*time.Second:
		return "overdue"
	}
	return ""
}

func lastBackup(targets []backupTarget) (last *time.Time) {
	for _, t := range targets {
		if orZero(t.LastGood).After(orZero(last)) {
			last = t.LastGood
		}
	}
	return last
}

func showBackups(v *visit) error {
	kit := load[recoveryKit](v, "/backup-kit")
	targets := load[api.List[backupTarget]](v, "/backup-targets").Items
	list := listed[backup](v, "/backups")
	made := kit.CreatedAt != nil
	return v.page(head{Title: "Backups", Lead: "Encrypted copies of the whole cluster. `regent restore` brings one back.", Actions: []action{
		open(api.Owner, "Replace the kit", "/new/kit").when(made), open(api.Owner, "Add a target", "/backups/target").when(made), open(api.Owner, "Back up now", "/new/backup").primary().when(made),
	}},
		only(lastBackup(targets) == nil, steps(
			step{"Recovery kit", "A file that opens your backups. Only you have it.", made, open(api.Owner, "Make the kit", "/new/kit").primary()},
			step{"First backup", "To a folder or to S3, and from then on every day.", false, open(api.Owner, "Take a backup", "/new/backup").when(made)},
		)),
		panel("Targets", table("Target,State,Last good,Every,Keeps,Actions", targets, "No targets yet.", func(t backupTarget) row {
			return cells(t.Address, mono(t.Address), choose(t.trouble() == "", state("ok"), mark(warn, t.trouble())), ago(t.LastGood),
				text(choose(t.EverySeconds > 0, duration(t.EverySeconds), "on request")), text(fmt.Sprintf("%d hourly, %d daily, %d monthly", t.KeepHourly, t.KeepDaily, t.KeepMonthly)),
				actions(open(api.Owner, "Edit", with("/backups/target", "to", t.Address)).about(t.Address), open(api.Owner, "Forget", with("/backups/forget", "to", t.Address)).danger().about(t.Address)))
		})),
		panel("History", join(table("Backup,State,Asked for,Size,Target", list.Items, "No backup has been taken.", func(b backup) row {
			return cells(b.ID, mono(b.ID), join(state(b.State), aside(b.Error)), ago(&b.RequestedAt), only(b.Bytes > 0, text(humanize.Bytes(b.Bytes))), mono(b.Target))
		}), v.pager(list.Next))))
}

// makeKit has kit.js make the key, so that the cluster learns only its public half.
func makeKit(v *visit) error {
	kit := load[recoveryKit](v, "/backup-kit")
	made := kit.CreatedAt != nil
	return v.ask(form{
		Title: choose(made, "Replace the recovery kit?", "Make the recovery kit"), Verb: "Use this kit", Back: "/backups", Danger: made, Sensitive: true, Assets: []string{"kit.js"},
		Lead:  "It is made in this browser, and the cluster keeps no copy. Store it away from the mains and the backups." + choose(made, " Earlier backups still need the old kit.", ""),
		Above: kitMaker(kit.Cluster, base64.StdEncoding.EncodeToString(kit.Signer)),
		Inputs: []input{
			{Name: "recipient", Kind: hidden}, {Name: "replace", Kind: hidden, Value: strconv.FormatBool(made)},
			{Name: "saved", Label: "I have stored the file safely", Kind: check, Required: true},
		},
	}, func() error {
		if v.field("recipient") == "" {
			return api.Invalid("download the kit first")
		}
		return v.change(http.MethodPost, "/backup-kit", map[string]any{"recipient": v.field("recipient"), "replace": v.checked("replace")}, "/backups")
	})
}

func targetInput(address string) input {
	return input{Name: "to", Label: "Target", Hint: "A folder on every main, or `s3://BUCKET/PREFIX?region=REGION&endpoint=URL`.", Value: address, Mono: true, Required: true}
}

var s3Inputs = []input{
	{Name: "access_key", Label: "S3 access key", Hint: "Only if it is new.", Half: true},
	{Name: "secret_key", Label: "S3 secret key", Secret: true, Half: true},
}

func (v *visit) destination() map[string]any {
	to := map[string]any{"to": v.trimmed("to")}
	if v.trimmed("access_key")+v.trimmed("secret_key") != "" {
		to["credentials"] = map[string]string{"access_key": v.trimmed("access_key"), "secret_key": v.trimmed("secret_key")}
	}
	return to
}

func takeBackup(v *visit) error {
	known := find(load[api.List[backupTarget]](v, "/backup-targets?limit=1").Items, func(backupTarget) bool { return true })
	return v.ask(form{Title: "Back up now", Lead: "A new target is kept, and gets a backup every day.", Verb: "Back up", Back: "/backups", Sensitive: true,
		Inputs: append([]input{targetInput(known.Address)}, s3Inputs...)}, func() error {
		return v.change(http.MethodPost, "/backups", v.destination(), "/backups")
	})
}

func editTarget(v *visit) error {
	t := find(load[api.List[backupTarget]](v, "/backup-targets").Items, func(t backupTarget) bool { return t.Address == v.field("to") })
	known := func(value string) string { return choose(t.Address != "", value, "") }
	return v.ask(form{Title: choose(t.Address != "", "Edit a target", "Add a target"), Lead: "What is left empty stays as it is, or as usual.", Verb: "Save", Back: "/backups", Sensitive: true, Inputs: []input{
		targetInput(t.Address), s3Inputs[0], s3Inputs[1],
		{Name: "every", Label: "Every", Hint: "Such as `24h`, or `0` for only on request.", Value: known(duration(t.EverySeconds)), Half: true},
		{Name: "keep_hourly", Label: "Hourly backups to keep", Kind: number, Value: known(strconv.Itoa(t.KeepHourly)), Half: true},
		{Name: "keep_daily", Label: "Daily backups to keep", Kind: number, Value: known(strconv.Itoa(t.KeepDaily)), Half: true},
		{Name: "keep_monthly", Label: "Monthly backups to keep", Kind: number, Value: known(strconv.Itoa(t.KeepMonthly)), Half: true},
	}}, func() error {
		in := v.destination()
		in["every_seconds"], in["keep_hourly"], in["keep_daily"], in["keep_monthly"] = v.seconds("every"), v.whole("keep_hourly"), v.whole("keep_daily"), v.whole("keep_monthly")
		return v.change(http.MethodPut, "/backup-targets", in, "/backups")
	})
}

func forgetTarget(v *visit) error {
	return v.ask(form{Title: "Forget " + v.field("to") + "?", Lead: "It gets no more backups, and hears of no more revocations. What it holds stays there.", Verb: "Forget", Back: "/backups", Danger: true, Sensitive: true}, func() error {
		return v.change(http.MethodPost, "/backup-targets/forget", v.destination(), "/backups")
	})
}
