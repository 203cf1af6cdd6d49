package server

import (
	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/inbox"
)

const dnsTrouble inbox.Kind = "dns.trouble"

// alertDNS puts what the ledger cannot mend in the inbox, for as long as it lasts.
func alertDNS(tx *authority.Tx, subject, message string) {
	if message == "" {
		dnsTrouble.Clear(tx, subject)
	} else {
		dnsTrouble.Alert(tx, inbox.Notice{Key: subject, Subject: subject, Message: message})
	}
}
