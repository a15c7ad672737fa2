// Without this, a build asks npm and GitHub for newer versions of Next.
export default { experimental: { agentUpgrade: false } };
