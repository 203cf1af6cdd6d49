//go:build !linux

package broker

func hideEnvironment() error { return nil }
