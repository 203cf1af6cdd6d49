//go:build !controls

package broker

func (*sessions) loseJournal(string) {}
