"""Create the database of local mode and its two roles: one owns the schema, the other serves."""

import asyncpg

DATABASE, OWNER, ROLE = "keepgate", "keepgate_owner", "keepgate"


async def provision(superuser_url: str, database: str, owner: str, role: str) -> None:
    """Create whichever of the two unprivileged roles and the database is missing."""
    connection = await asyncpg.connect(superuser_url)

    async def define(template: str, *names: str) -> None:
        # These statements take no parameters, so Postgres quotes the names first.
        statement = await connection.fetchval("SELECT format($1, VARIADIC $2::text[])", template, names)
        await connection.execute(statement)

    try:
        # A command may attach while the gateway is still starting. The lock ends with the connection.
        await connection.execute("SELECT pg_advisory_lock(hashtext('keepgate.provision'))")
        for name in (owner, role):
            if not await connection.fetchval("SELECT true FROM pg_roles WHERE rolname = $1", name):
                await define("CREATE ROLE %I LOGIN NOSUPERUSER NOCREATEDB NOCREATEROLE NOBYPASSRLS", name)
        if not await connection.fetchval("SELECT true FROM pg_database WHERE datname = $1", database):
            await define("CREATE DATABASE %I OWNER %I", database, owner)
    finally:
        await connection.close()
