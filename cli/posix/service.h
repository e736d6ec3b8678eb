/* The process that has the pid file, and that takes signals and the control socket's requests. */
#pragma once

#include "commands.h"
#include "instance.h"
#include "posix/parent.h"
#include "posix/watch.h"

struct service {
    const struct arguments *arguments;
    struct config *config;  /* The config that the service started with. */
    struct config *running; /* The config that serves. */
    struct user user;
    /* `instance` is set if this process serves, and `parent` if a child does. */
    struct instance *instance;
    struct parent *parent;
    int manager;
    int pid_file;
    int control;
    struct watch certificates, sources;
    bool has_handed_over;
};

/* Carries out requests until it is time to stop, or a successor has taken over. */
void service_take_requests(struct service *service);
