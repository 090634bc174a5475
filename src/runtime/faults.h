// Turns a kernel's access to unmapped memory into an exception. Faults elsewhere go to whoever handled them before.
#pragma once

namespace jumar {

class Worker;

// Call before each launch: others, such as Python's faulthandler, replace the handler at will.
void install_fault_handler();

// Sends this thread's faults to `worker`, or with null to nobody of ours. Returns where they went before.
Worker* route_faults(Worker* worker);

// Hears of each fault first, and of divisions by zero, traps and aborts too. It returns unless the fault is its own.
using FaultHook = void (*)(int signal, const void* address, void* context);
void set_fault_hook(FaultHook hook);

}  // namespace jumar
