/** The commands that inspect or tag a lake: check, status and tag. */
@NullMarked
package dev.firn.engine.admin;

import org.jspecify.annotations.NullMarked;
