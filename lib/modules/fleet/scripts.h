/* The scripts that the store runs for us. docs/reference/fleet.md gives the layout of their keys.
 */
#pragma once

enum fleet_script {
    SCRIPT_POLL,
    SCRIPT_RATES,
    SCRIPT_COUNTS,
    SCRIPT_DRAINS,
    SCRIPT_TICKETS,
    SCRIPT_LEASES,
    SCRIPT_SECRET,
    SCRIPT_KINDS
};

extern const char *const fleet_scripts[SCRIPT_KINDS];
