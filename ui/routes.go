package ui

// dialogs stand outside the dashboard's frame. Most come before a login.
func dialogs() map[string]page {
	return map[string]page{
		"GET /login":   showSignIn,
		"POST /login":  signIn,
		"POST /logout": signOut,
		"GET /verify":  showVerify,
		"POST /verify": verify,

		"GET /setup":      showLink,
		"GET /invitation": showLink,
		"GET /recovery":   showLink,
		"POST /accept":    acceptLink,

		"GET /cli":          showPairing,
		"POST /cli/approve": approvePairing,
		"POST /cli/deny":    denyPairing,

		"GET /account/passkey":         showAddPasskey,
		"POST /account/passkey":        addPasskey,
		"GET /account/password":        showChangePassword,
		"POST /account/password":       changePassword,
		"GET /account/authenticator":   showChangeAuthenticator,
		"POST /account/authenticator":  changeAuthenticator,
		"GET /account/recovery-codes":  showChangeRecoveryCodes,
		"POST /account/recovery-codes": changeRecoveryCodes,

		"POST /preferences":     setPreferences,
		"GET /preview/schedule": previewSchedule,
	}
}

// pages are the dashboard proper. A pattern without a method is a form: GET
// shows it, and POST carries it out.
func pages() map[string]page {
	return map[string]page{
		"GET /{$}":      showOverview,
		"GET /jump":     showJump,
		"GET /events":   streamEvents,
		"GET /standing": showStanding,

		"GET /inbox":              showInbox,
		"POST /inbox/{id}/answer": answerItem,
		"/inbox/{id}/snooze":      snoozeItem,

		"GET /cluster":           showCluster,
		"/new/main":              inviteMain,
		"/cluster/{name}/lead":   handOver,
		"/cluster/{name}/remove": removeMain,

		"GET /machines":                 showMachines,
		"/new/machine":                  inviteMachine,
		"GET /machines/{name}":          showMachine,
		"/machines/{name}/edit":         editMachine,
		"POST /machines/{name}/drained": drainMachine,
		"POST /machines/{name}/renew":   renewMachine,
		"/machines/{name}/revoke":       revokeMachine,

		"GET /projects":               showProjects,
		"/new/project":                createProject,
		"/projects/{name}/repository": editRepository,

		"GET /sessions":             showSessions,
		"/new/session":              launchSession,
		"GET /sessions/{id}":        showTerminal,
		"GET /sessions/{id}/text":   showText,
		"GET /sessions/{id}/output": showOutput,
		"POST /sessions/{id}/input": sendInput,
		"/sessions/{id}/stop":       stopSession,
		"/sessions/{id}/archive":    archiveSession,

		"GET /sessions/{id}/changes":   showChanges,
		"GET /sessions/{id}/messages":  showMessages,
		"POST /sessions/{id}/messages": sendMessage,
		"POST /sessions/{id}/resume":   relay,

		"GET /schedules":                     showSchedules,
		"/new/schedule":                      createSchedule,
		"/new/crontab":                       importCrontab,
		"GET /schedules/{name}":              showSchedule,
		"/schedules/{name}/edit":             editSchedule,
		"/schedules/{name}/delete":           deleteSchedule,
		"/schedules/{name}/rewind":           rewindSchedule,
		"POST /schedules/{name}/pause":       relay,
		"POST /schedules/{name}/resume":      relay,
		"POST /schedules/{name}/runs":        relay,
		"/schedules/{name}/runs/{id}/cancel": cancelRun,

		"GET /sites":               showSites,
		"/new/site":                publishSite,
		"GET /sites/{name}":        showSite,
		"/sites/{name}/edit":       retargetSite,
		"POST /sites/{name}/retry": relay,
		"/sites/{name}/unpublish":  unpublishSite,
		"GET /certificates":        showCertificates,

		"GET /dns":                     showDNS,
		"GET /dns/lookup":              lookUpName,
		"/new/zone":                    addZone,
		"GET /dns/zones/{name}/plan":   showPlan,
		"POST /dns/zones/{name}/check": relay,
		"/dns/zones/{name}/remove":     removeZone,
		"/new/record":                  setRecord,
		"/dns/records/{verb}":          changeRecord,

		"GET /backups":    showBackups,
		"/new/kit":        makeKit,
		"/new/backup":     takeBackup,
		"/backups/target": editTarget,
		"/backups/forget": forgetTarget,

		"GET /secrets":           showSecrets,
		"/new/secret":            createSecret,
		"/new/secrets":           importSecrets,
		"/new/key":               rotateKey,
		"GET /secrets/{name}":    showSecret,
		"/secrets/{name}/edit":   replaceSecret,
		"/secrets/{name}/grant":  grantSecret,
		"/secrets/{name}/revoke": revokeSecret,
		"/secrets/{name}/delete": deleteSecret,

		"GET /people":            showPeople,
		"/new/person":            invitePerson,
		"/people/{name}/edit":    editPerson,
		"/people/{name}/recover": recoverPerson,
		"/people/{name}/remove":  removePerson,
		"GET /people/tokens":     showCredentials("token"),
		"GET /people/logins":     showCredentials("login"),
		"/new/token":             createToken,
		"/tokens/{id}/revoke":    revokeCredential("token"),
		"/logins/{id}/revoke":    revokeCredential("login"),

		"GET /webhooks":              showWebhooks,
		"/new/webhook":               createWebhook,
		"GET /webhooks/{name}":       showDeliveries,
		"POST /webhooks/{name}/test": relay,
		"/webhooks/{name}/delete":    deleteWebhook,

		"GET /audit": showAudit,

		"GET /account":                  showAccount,
		"/account/passkeys/{id}/remove": removePasskey,
	}
}
