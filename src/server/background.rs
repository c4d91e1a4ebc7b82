//! The work that the module does on threads of its own.
